import copy
from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from bus.errors import BusboardError
from cep.metrics.schema import SchemaError
from portal.accounts.admin_base import AuditedAdmin
from portal.configuration.component_admin import ComponentAdmin
from portal.configuration.forms import code_area
from portal.configuration.specs import SettingsError
from portal.metrics.configuration import schema_row
from portal.metrics.models import Schema, Watch
from portal.metrics.queries.levels import signatures
from portal.metrics.services import check_watch
from portal.streams.admin import RunnableAdmin
from portal.streams.dataflow import settle


class SettlingForm(forms.ModelForm[Any]):
    # The form's field for a setting that has another name there.
    field_of: dict[str, str] = {}

    def clean_partitions(self) -> int:
        return self.cleaned_data["partitions"] or 1

    def check(self) -> None:
        """Adds the errors that the instance has by itself."""

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        if not self.errors:
            self.check()
        if self.errors:
            return
        with transaction.atomic():
            copy.copy(self.instance).save()
            try:
                settle()
            except SettingsError as error:
                self._add_problems(error)
            transaction.set_rollback(True)

    def _add_problems(self, error: SettingsError) -> None:
        own = f"{self.instance._meta.verbose_name} {self.instance}"
        for problem in error.problems:
            if problem.target == own:
                field = self.field_of.get(problem.setting, problem.setting)
                self.add_error(field if field in self.fields else None, problem.text)
            else:
                self.add_error(None, f"This would break {problem.target}: {problem.text}")


class SchemaForm(SettlingForm):
    field_of = {"from": "stream", "schema": "xml"}

    xml = forms.CharField(
        label="XML",
        strip=False,
        widget=code_area(24, '<schema name="Services">…</schema>', from_file=True),
        help_text="A change applies at once, and keeps the history that still fits. "
        "To do without XML, press Make metrics on a stream's page.",
    )
    drop_history = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def clean_xml(self) -> str:
        own = self.instance
        try:
            row = schema_row(self.cleaned_data["xml"], own.name)
        except SchemaError as error:
            raise forms.ValidationError(str(error)) from None
        if row.pk != own.pk:
            problem = (
                f"the schema {row} exists; change that one"
                if not own.pk
                else f"a schema keeps its name; write {own}"
            )
            raise forms.ValidationError(f"This XML names {row}, and {problem}.")
        try:
            Schema._meta.get_field("name").clean(row.name, row)  # type: ignore[union-attr]
        except forms.ValidationError as error:
            raise forms.ValidationError(error.messages[0]) from None
        if own.pk and not self.data.get("drop_history") and (lost := _lost_levels(own, row)):
            self.data = {key: self.data.get(key) for key in self.data} | {"drop_history": "on"}
            raise forms.ValidationError(
                f"The stored nodes of {', '.join(lost)} no longer fit, and would be deleted. Save again to go ahead."
            )
        own.name = row.name
        return row.xml


def _lost_levels(old: Schema, new: Schema) -> list[str]:
    kept = {signature for _, signature in signatures(new.planned)}
    try:
        return [
            f"{level.hierarchy.path}/{level.name}"
            for level, each in signatures(old.planned)
            if each not in kept
        ]
    except SchemaError:
        return []


@admin.register(Schema)
class SchemaAdmin(RunnableAdmin):
    audits_values = True
    fixed_fields = ("name",)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.save()
        settle()

    component_kind = "cube"
    form = SchemaForm
    audits_values = False
    actions = ["enable", "disable", "restart"]
    list_display = ["name", "source", *ComponentAdmin.live_columns, "page"]
    list_select_related = ["stream"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        if obj and obj.built_in:
            return ["name", "enabled"]
        return [
            *(["name"] if obj else []),
            "enabled",
            ("stream", "lateness_ms"),
            "partitions",
            "xml",
            "drop_history",
        ]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(
            request, obj, change, **kwargs | ({"form": SettlingForm} if obj and obj.built_in else {})
        )

    def has_delete_permission(self, request: HttpRequest, obj: Schema | None = None) -> bool:
        return not (obj and obj.built_in) and bool(super().has_delete_permission(request, obj))

    @admin.display(description="Facts from")
    def source(self, row: Schema) -> str:
        return "Busboard itself" if row.built_in else f"stream {row.stream}" if row.stream else "posts only"

    @admin.display(description="")
    def page(self, row: Schema) -> str:
        return format_html(
            '<a class="bb-link" href="{}?{}">Open</a>', reverse("metrics"), urlencode({"hierarchy": row.name})
        )


class WatchForm(forms.ModelForm[Watch]):
    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        try:
            if not self.errors:
                check_watch(self.instance)
        except BusboardError as error:
            self.add_error("subject", str(error))


@admin.register(Watch)
class WatchAdmin(AuditedAdmin):
    form = WatchForm
    audits_values = True
    list_display = ["subject", "bus"]
