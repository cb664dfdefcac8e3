"""What all admin pages share."""

from typing import Any

from django.contrib import admin
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlencode
from unfold.admin import ModelAdmin

from portal.accounts.audit import target_of
from portal.accounts.models import User
from portal.accounts.roles import Principal
from portal.accounts.versioned_forms import VersionedForm


def principal_of(request: HttpRequest) -> Principal:
    assert isinstance(request.user, User)
    return request.user.principal


def utc_column(field: str, description: str) -> Any:
    """A list column that shows a time the way the other pages do."""

    @admin.display(description=f"{description} (UTC)", ordering=field)
    def column(instance: Model) -> str:
        moment = getattr(instance, field)
        return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "never"

    return column


class ServiceAdmin(ModelAdmin):
    """For a thing whose service saves, deletes and audits it. So it has one history, whichever way a change came."""

    form = VersionedForm
    change_form_template = "changes/form.html"

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> Any:
        context = {"stale_headings": ("Stored", "Yours"), **(extra_context or {})}
        if request.method != "POST" or not (object_id or "").isdecimal():
            return super().changeform_view(request, object_id, form_url, context)
        with transaction.atomic():
            # So that nobody saves between the check of the version and this save.
            self.model._default_manager.select_for_update().filter(pk=object_id).exists()
            return super().changeform_view(request, object_id, form_url, context)

    def _done_by_the_service(self, *arguments: Any, **options: Any) -> None:
        pass

    construct_change_message = log_addition = log_change = log_deletions = _done_by_the_service

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        self.delete_queryset(request, self.model._default_manager.filter(pk=obj.pk))

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        instance = self.get_object(request, object_id)
        query = urlencode({"target": target_of(instance)} if instance else {})
        return redirect(f"{reverse('admin:accounts_auditentry_changelist')}?{query}")
