"""What all admin pages share."""

from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlencode
from unfold.admin import ModelAdmin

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


class ServiceAdmin(ModelAdmin):
    """For a thing whose service saves, deletes and audits it. So it has one history, whichever way a change came."""

    def _done_by_the_service(self, *arguments: Any, **options: Any) -> None:
        pass

    construct_change_message = log_addition = log_change = log_deletions = _done_by_the_service

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        self.delete_queryset(request, self.model._default_manager.filter(pk=obj.pk))

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        instance = self.get_object(request, object_id)
        query = urlencode({"target": target_of(instance)} if instance else {})
        return redirect(f"{reverse('admin:accounts_auditentry_changelist')}?{query}")
