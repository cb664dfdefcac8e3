"""What all admin pages share: changes go to the audit list."""

from typing import Any

from django.contrib import admin
from django.db.models import Model, QuerySet
from django.forms import BoundField, ModelChoiceField
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlencode
from unfold.admin import ModelAdmin

from portal.accounts.audit import audit
from portal.accounts.models import User
from portal.accounts.roles import Principal


def principal_of(request: HttpRequest) -> Principal:
    assert isinstance(request.user, User)
    return request.user.principal


def target_of(instance: Model) -> str:
    return f"{instance._meta.verbose_name} {instance}"


def utc_column(field: str, description: str) -> Any:
    """A list column that shows a time the way the other pages do."""

    @admin.display(description=f"{description} (UTC)", ordering=field)
    def column(instance: Model) -> str:
        moment = getattr(instance, field)
        return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "never"

    return column


def _shown(field: BoundField, value: Any) -> str:
    value = field.field.prepare_value(value)
    choices: Any = field.field.choices if isinstance(field.field, ModelChoiceField) else ()
    text = next((label for key, label in choices if str(key) == str(value)), value)
    return repr(" ".join(str("" if text is None else text).split())[:1000])


class AuditedAdmin(ModelAdmin):
    """Replaces Django's own admin log, so that there is one history, whichever way a change came."""

    # Only for a model that holds no secret.
    audits_values = False
    # Set once, such as a name by which others refer to it.
    fixed_fields: tuple[str, ...] = ()

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*super().get_readonly_fields(request, obj), *(self.fixed_fields if obj else ())]

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> str:
        if add or not self.audits_values:
            return "" if add else ", ".join(form.changed_data)
        fields = [form[name] for name in form.changed_data]
        return "; ".join(
            f"{each.name}: {_shown(each, each.initial)} → {_shown(each, each.data)}" for each in fields
        )

    def log_addition(self, request: HttpRequest, obj: Model, message: str) -> None:
        audit(principal_of(request), "create", target_of(obj), message)

    def log_change(self, request: HttpRequest, obj: Model, message: str) -> None:
        if message:
            audit(principal_of(request), "change", target_of(obj), message)

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Model]) -> None:
        for instance in queryset:
            audit(principal_of(request), "delete", target_of(instance))

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        instance = self.get_object(request, object_id)
        query = urlencode({"target": target_of(instance)} if instance else {})
        return redirect(f"{reverse('admin:accounts_auditentry_changelist')}?{query}")


class ServiceAdmin(AuditedAdmin):
    """For a thing whose service saves, deletes and audits it."""

    def _done_by_the_service(self, *arguments: Any, **options: Any) -> None:
        pass

    construct_change_message = log_addition = log_change = log_deletions = _done_by_the_service  # type: ignore[assignment]

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        self.delete_queryset(request, self.model._default_manager.filter(pk=obj.pk))
