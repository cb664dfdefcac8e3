from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from bus.errors import BusboardError
from portal.configuration.forms import SpecForm, code_area
from portal.configuration.items import Source, dump
from portal.configuration.spec_admin import SpecAdmin
from portal.programs.formats.yaml_files import as_item, read_yaml
from portal.programs.models import Database, Program, VariableSet
from portal.programs.services import DATABASES, PROGRAMS, VARIABLES


class ProgramForm(SpecForm):
    definition = forms.CharField(
        widget=code_area(16),
        initial="kind: subscriber\nsubject: orders.>\n",
        help_text="As in a YAML file, beginning with its kind. The Workbench has a form for it.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            item = as_item(self.instance.for_editing())
            self.initial["definition"] = dump({key: value for key, value in item.items() if key != "name"})

    def clean_definition(self) -> dict[str, Any]:
        text = f"{self.cleaned_data['definition']}\nname: new"
        try:
            return read_yaml(Source("The definition", text)).model_dump(exclude={"name"})
        except BusboardError as error:
            raise forms.ValidationError(str(error)) from None

    def values(self) -> dict[str, Any]:
        return {**super().values(), **self.cleaned_data.get("definition", {})}


@admin.register(Program)
class ProgramAdmin(SpecAdmin):
    service = PROGRAMS
    spec_form = ProgramForm
    fields = [("name", "enabled"), "owner", "definition"]
    search_fields = ["name", "owner"]
    list_display = ["name", "kind", "owner", "enabled", "console"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"enabled": False, **super().get_changeform_initial_data(request)}

    def kind(self, row: Program) -> str:
        return str(row.settings["kind"])

    @admin.display(description="")
    def console(self, row: Program) -> str:
        query = urlencode({"view": "programs", "program": row.name})
        return format_html('<a class="bb-link" href="{}?{}">Console</a>', reverse("workbench"), query)


@admin.register(VariableSet)
class VariableSetAdmin(SpecAdmin):
    service = VARIABLES


@admin.register(Database)
class DatabaseAdmin(SpecAdmin):
    service = DATABASES
