"""The admin's forms. Each tries its change against all streams, adapters and queries before it is saved."""

import copy
import re
from typing import Any

from django import forms
from django.db import transaction
from unfold.widgets import UnfoldAdminTextareaWidget, UnfoldAdminTextInputWidget, UnfoldBooleanSwitchWidget

from bus.certified.settings import Certification
from bus.errors import BusboardError
from cep.columns import ColumnType
from portal.buses.forms import LinesField
from portal.streams.dataflow import DataflowError, settle
from portal.streams.models import Adapter, Query
from portal.streams.typed_columns import read_column


def code_area(rows: int, placeholder: str, *, from_file: bool = False) -> Any:
    return UnfoldAdminTextareaWidget(
        {"rows": rows, "placeholder": placeholder, "spellcheck": "false", "class": "bb-code"}
        | ({"data-from-file": ""} if from_file else {})
    )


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
            except DataflowError as error:
                self._add_problems(error)
            transaction.set_rollback(True)

    def _add_problems(self, error: DataflowError) -> None:
        own = f"{self.instance._meta.verbose_name} {self.instance}"
        for problem in error.problems:
            if problem.target == own:
                field = self.field_of.get(problem.setting, problem.setting)
                self.add_error(field if field in self.fields else None, problem.text)
            else:
                self.add_error(None, f"This would break {problem.target}: {problem.text}")


class ColumnsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(" ".join(pair) for pair in value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        columns = []
        for text in filter(None, map(str.strip, re.split(r"[\n,;]", value or ""))):
            found = re.fullmatch(r"(.*[^\s:])[\s:]+(\w+)", text[:300])
            if found is None:
                raise forms.ValidationError(f"{text!r} has no type; write it like `{text} string`")
            try:
                column = read_column(found[1].strip("`"), found[2])
            except BusboardError as error:
                raise forms.ValidationError(str(error)) from None
            columns.append([column.name, column.type.value])
        return columns


class StreamForm(SettlingForm):
    columns = ColumnsField(
        widget=code_area(8, "id long\nservice string\ntimestamp timestamp"),
        help_text=f"A name and a type on each line. The types: {', '.join(ColumnType)}.",
    )

    def clean(self) -> dict[str, Any] | None:
        if self.cleaned_data.get("time") != "column":
            self.cleaned_data["time_column"] = ""
        if self.has_changed():
            self.instance.derived = False
        return super().clean()


class SourcesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return (
            "\n".join(f"{name} = {text}" for name, text in value.items())
            if isinstance(value, dict)
            else value
        )

    def to_python(self, value: Any) -> Any:
        sources: dict[str, str] = {}
        for number, line in enumerate((value or "").splitlines(), 1):
            name, _, text = (part.strip() for part in line.partition("="))
            if name and (not text or name in sources):
                fix = "keep one" if text else f"write it like `{name} = order.{name}`"
                raise forms.ValidationError(
                    f"line {number}: {name!r} {'is there twice' if text else 'has no source'}; {fix}"
                )
            if name:
                sources[name] = text
        return sources


def _text_field(label: str, help_text: str) -> forms.CharField:
    return forms.CharField(
        label=label,
        required=False,
        help_text=help_text,
        widget=UnfoldAdminTextInputWidget({"autocomplete": "off"}),
    )


class AdapterForm(SettlingForm):
    field_of = {"columns": "sources", "certified": "cm_name"}

    subject = forms.CharField(
        required=False,
        max_length=1000,
        widget=UnfoldAdminTextInputWidget({"autocomplete": "off", "class": "bb-code"}),
        help_text="In the bus's own syntax. An input takes a pattern, browsed or not; an output takes one subject.",
    )
    subject_column = forms.CharField(
        required=False,
        max_length=128,
        widget=UnfoldAdminTextInputWidget(
            {"autocomplete": "off", "class": "bb-code", "list": "bb-string-columns"}
        ),
        help_text="Instead of a subject: the string column that holds each row's.",
    )
    control_subjects = LinesField(
        "Rows whose subject column names a control subject are dropped, unless a pattern here, such as "
        "$KV.settings.>, matches it."
    )
    sources = SourcesField(
        label="Column sources",
        required=False,
        widget=code_area(3, "qty = order.lines[0].qty\nregion = SPLIT_PART($subject, '.', 2)"),
        help_text="Optional. A column takes the field of exactly its name, unless it has a path or an expression here.",
    )

    cm_name = _text_field("Correspondent name", "With a name and a ledger, the adapter is certified.")
    cm_ledger = _text_field(
        "Ledger",
        "A file, in the data folder's ledgers unless the path is absolute. The adapter then stays on its machine.",
    )
    cm_listeners = _text_field("Listeners", "For an output: names to register beforehand, between commas.")
    cm_time_limit = _text_field(
        "Time limit", "For an output: such as 1h. Without one, a message waits until it is confirmed."
    )
    cm_sync = forms.BooleanField(
        label="Synchronise the ledger", required=False, widget=UnfoldBooleanSwitchWidget
    )
    cm_request_old = forms.BooleanField(
        label="Request old messages", required=False, widget=UnfoldBooleanSwitchWidget
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        settings = Certification(**self.instance.certified)
        self.initial.update(
            {f"cm_{key}": value for key, value in settings}, cm_listeners=", ".join(settings.listeners)
        )

    def _clean_certified(self) -> None:
        given = {key: self.cleaned_data.get(f"cm_{key}") or "" for key in Certification.model_fields}
        given |= {"listeners": given["listeners"].replace(",", " ").split()} | {
            key: bool(given[key]) for key in ("sync", "request_old")
        }
        is_certified = any(given[key] for key in ("name", "ledger", "listeners", "time_limit"))
        try:
            self.instance.certified = (
                Certification.read(given).model_dump(exclude_defaults=True) if is_certified else {}
            )
        except BusboardError as error:
            self.add_error("cm_name", str(error))

    def clean(self) -> dict[str, Any] | None:
        data = self.cleaned_data
        self._clean_certified()
        # What the direction hides must not linger.
        if data.get("direction") == Adapter.INPUT:
            data |= {"subject_column": "", "control_subjects": [], "format": "json"}
        else:
            self.errors.pop("sources", None)
            data["sources"] = self.instance.sources = {}
            if "bus" in data:
                draft = Adapter(direction=Adapter.OUTPUT, bus=data["bus"], enabled=data.get("enabled", False))
                if refusal := draft.refusal_to_publish():
                    self.add_error("bus", refusal)
        return super().clean()


class QueryForm(SettlingForm):
    ccl = forms.CharField(
        label="CCL",
        widget=code_area(14, "INSERT INTO Slow\nSELECT * FROM Calls WHERE duration_us > 250000"),
        help_text="The Streams page has an editor with completion and live results. "
        "A changed statement's windows start empty.",
    )

    class Meta:
        model = Query
        fields = ["name", "enabled", "ccl", "partitions"]

    def clean_ccl(self) -> str:
        return str(self.cleaned_data["ccl"]).replace("\r\n", "\n")
