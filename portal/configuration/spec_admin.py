"""The admin pages of a thing that has a spec. They save and delete through its service, which also audits."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.contrib.admin.utils import flatten
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from portal.accounts.admin_base import ServiceAdmin, principal_of
from portal.configuration.forms import SpecForm, fieldsets_of
from portal.configuration.plans import DROP_DATA
from portal.configuration.services import Service


class SpecAdmin(ServiceAdmin):
    service: Service[Any, Any]
    spec_form = SpecForm
    # For the few whose type does not tell how they are typed in.
    own_fields: Mapping[str, forms.Field] = {}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.service.rows()

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        """With `fields`, the form has only those, and the other settings stay as they are stored."""
        return (
            super().get_fieldsets(request, obj)
            if self.fields or self.fieldsets
            else fieldsets_of(self.service.spec)
        )

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form = forms.modelform_factory(
            self.model,
            self.spec_form.of(self.service, self.own_fields, flatten(self.fields or ())),
            fields=(),
        )
        return type(form.__name__, (form,), {"principal": principal_of(request)})

    def save_form(self, request: HttpRequest, form: SpecForm, change: bool) -> Model:
        row: Model = form.instance
        if form.has_changed() or not change:
            row = self.service.save(principal_of(request), form.spec, is_new=not change).step.row
        return row

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.service.delete(principal_of(request), list(queryset), DROP_DATA)

    def get_deleted_objects(
        self, objs: Sequence[Any], request: HttpRequest
    ) -> tuple[Any, Any, Any, list[str]]:
        deleted, counts, forbidden, _ = super().get_deleted_objects(objs, request)
        return deleted, counts, forbidden, self.required_by(objs)

    def required_by(self, rows: Sequence[Any]) -> list[str]:
        return [each.user for each in self.service.users(list(rows)) if each.is_required]

    save_model = save_related = ServiceAdmin._done_by_the_service
