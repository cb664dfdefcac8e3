"""The admin pages of a thing that has a spec. They save and delete through its service, which also audits."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from portal.accounts.admin_base import AuditedAdmin, principal_of
from portal.configuration.forms import SpecForm, fieldsets_of
from portal.configuration.services import Service


class SpecAdmin(AuditedAdmin):
    service: Service[Any, Any]
    spec_form = SpecForm
    # For the few whose type does not tell how they are typed in.
    own_fields: Mapping[str, forms.Field] = {}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.service.rows()

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.fieldsets or fieldsets_of(self.service.spec)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form = forms.modelform_factory(
            self.model, self.spec_form.of(self.service, self.own_fields), fields=()
        )
        return type(form.__name__, (form,), {"principal": principal_of(request)})

    def save_form(self, request: HttpRequest, form: SpecForm, change: bool) -> Model:
        row: Model = form.instance
        if form.has_changed() or not change:
            row = self.service.save(principal_of(request), form.spec, is_new=not change).row
        return row

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        self.service.delete(principal_of(request), [obj])

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.service.delete(principal_of(request), list(queryset))

    def get_deleted_objects(
        self, objs: Sequence[Any], request: HttpRequest
    ) -> tuple[Any, Any, Any, list[str]]:
        deleted, counts, forbidden, _ = super().get_deleted_objects(objs, request)
        return deleted, counts, forbidden, self.service.users(list(objs))

    def _done_by_the_service(self, *arguments: Any, **options: Any) -> None:
        pass

    save_model = save_related = construct_change_message = _done_by_the_service  # type: ignore[assignment]
    log_addition = log_change = log_deletions = _done_by_the_service
