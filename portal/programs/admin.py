from typing import Any

from django import forms
from django.contrib import admin
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldAdminTextareaWidget

from bus.errors import BusboardError
from portal.accounts.admin_base import AuditedAdmin
from portal.configuration.items import Source, dump
from portal.programs.formats.yaml_files import as_item, read_yaml
from portal.programs.models import Database, Program, VariableSet
from portal.programs.services import define

_CODE = UnfoldAdminTextareaWidget({"rows": 16, "spellcheck": "false", "style": "font-family: monospace"})


class ProgramForm(forms.ModelForm[Program]):
    definition = forms.CharField(
        widget=_CODE, help_text="As in a YAML file, beginning with its kind. The Workbench has a form for it."
    )

    class Meta:
        model = Program
        fields = ["name", "enabled", "owner"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        item = (
            as_item(self.instance.definition())
            if self.instance.pk
            else {"kind": "subscriber", "subject": "orders.>"}
        )
        self.initial["definition"] = dump({key: value for key, value in item.items() if key != "name"})

    def clean_definition(self) -> str:
        text: str = self.cleaned_data["definition"]
        try:
            define(
                self.instance,
                read_yaml(
                    Source("The definition", f"{text}\nname: '{self.cleaned_data.get('name', 'new')}'")
                ),
            )
        except BusboardError as error:
            raise forms.ValidationError(str(error)) from None
        return text


@admin.register(Program)
class ProgramAdmin(AuditedAdmin):
    form = ProgramForm
    fields = ["name", "enabled", "owner", "definition"]
    search_fields = ["name", "owner"]
    list_display = ["name", "kind", "owner", "enabled", "console"]

    def kind(self, row: Program) -> str:
        return str(row.settings["kind"])

    @admin.display(description="")
    def console(self, row: Program) -> str:
        query = urlencode({"view": "programs", "program": row.name})
        return format_html('<a class="bb-link" href="{}?{}">Console</a>', reverse("workbench"), query)


class VariablesForm(forms.ModelForm[VariableSet]):
    lines = forms.CharField(
        label="Variables", required=False, widget=_CODE, help_text="One a line, as name=value."
    )

    class Meta:
        model = VariableSet
        fields = ["name"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["lines"] = "\n".join(f"{name}={value}" for name, value in self.instance.values.items())

    def clean_lines(self) -> str:
        text: str = self.cleaned_data["lines"]
        parts = [line.partition("=") for line in text.splitlines() if line.strip()]
        for line in (name for name, sign, _ in parts if not sign):
            raise forms.ValidationError(f"{line!r} has no value; write it as name=value")
        if "lines" in self.changed_data:
            self.instance.values = {name.strip(): value.strip() for name, _, value in parts}
        return text


@admin.register(VariableSet)
class VariableSetAdmin(AuditedAdmin):
    form = VariablesForm
    fields = ["name", "lines"]


class DatabaseForm(forms.ModelForm[Database]):
    url = forms.CharField(
        label="URL",
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}, render_value=True),
        help_text="sqlite:////path/to/file or postgresql://user:password@host/name. Stored encrypted; or type "
        "env:VARIABLE. Every operator can read all that this connection can.",
    )

    class Meta:
        model = Database
        fields = ["name"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["url"] = self.instance.shown_url()

    def clean_url(self) -> str:
        try:
            self.instance.set_url(self.cleaned_data["url"])
        except BusboardError as error:
            raise forms.ValidationError(str(error)) from None
        return str(self.instance.shown_url())


@admin.register(Database)
class DatabaseAdmin(AuditedAdmin):
    form = DatabaseForm
    fields = ["name", "url"]
