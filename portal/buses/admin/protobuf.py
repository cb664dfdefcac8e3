"""The admin's pages for Protobuf schemas."""

import base64
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.safestring import mark_safe
from unfold.widgets import UnfoldAdminFileFieldWidget

from portal.buses.models import ProtobufSchema
from portal.buses.services import PROTOBUF_SCHEMAS
from portal.buses.specs import MAX_DESCRIPTOR_SET_BYTES, descriptor_set_problem
from portal.configuration.forms import SpecForm, code_area
from portal.configuration.spec_admin import SpecAdmin
from portal.configuration.specs import SettingsError


class BindingsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return (
            "\n".join(f"{each['subject']} {each['type']}" for each in value)
            if isinstance(value, list)
            else value
        )

    def to_python(self, value: Any) -> Any:
        # A pattern may hold spaces on some buses; a type's name never does.
        pairs = [line.strip().rsplit(maxsplit=1) for line in (value or "").splitlines() if line.strip()]
        for pair in pairs:
            if len(pair) < 2:
                raise ValidationError(f"{pair[0]!r} is one word; write a pattern, a space and a message type")
        return [{"subject": pattern, "type": name} for pattern, name in pairs]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(self.prepare_value(initial or []).split() != (data or "").split())


class ProtobufSchemaForm(SpecForm):
    # A browser forgets the chosen file when the form comes back with a mistake.
    earlier_upload = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.pop("descriptor_set", None)
        self.fields["descriptor_set"].required = self.fields["name"].disabled = False

    def rename(self) -> None:
        """Before it is planned or saved, since those find it by its name."""
        if self.instance.pk and "name" in self.changed_data and "name" not in self.errors:
            PROTOBUF_SCHEMAS.rename(self.principal, self.instance, self.cleaned_data["name"])

    @transaction.atomic
    def _post_clean(self) -> None:
        try:
            self.rename()
        except SettingsError as error:
            self.add_error("name", str(error))
        super()._post_clean()
        transaction.set_rollback(True)

    def clean_descriptor_set(self) -> bytes:
        if upload := self.cleaned_data["descriptor_set"]:
            content = bytes(upload.read(MAX_DESCRIPTOR_SET_BYTES + 1))
        else:
            try:
                content = base64.b64decode(self.data.get("earlier_upload", ""))
            except ValueError:
                raise ValidationError("Choose the file again.") from None
        if not content:
            if not self.instance.pk:
                raise ValidationError("Choose the file.")
            return bytes(self.instance.descriptor_set)
        if problem := descriptor_set_problem(content):
            raise ValidationError(problem)
        self.data = {key: self.data.get(key) for key in self.data}
        self.data["earlier_upload"] = base64.b64encode(content).decode()
        self["descriptor_set"].help_text = "The file that you chose is kept; choose one to replace it."
        return content


@admin.register(ProtobufSchema)
class ProtobufSchemaAdmin(SpecAdmin):
    service, spec_form = PROTOBUF_SCHEMAS, ProtobufSchemaForm
    own_fields = {
        "descriptor_set": forms.FileField(
            widget=UnfoldAdminFileFieldWidget,
            help_text="Make it with <code>protoc --include_imports --descriptor_set_out=types.desc FILE.proto</code>",
        ),
        "bindings": BindingsField(
            widget=code_area(4),
            help_text="A subject pattern and a message type on each line, as in <code>orders.&gt; shop.Order</code>. "
            "Where patterns overlap, the narrowest wins.",
        ),
    }
    readonly_fields = ["message_types"]
    list_display = ["name", "bus", "bound"]

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        form.rename()
        return super().save_form(request, form, change)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*super().get_fieldsets(request, obj), (None, {"fields": ["message_types", "earlier_upload"]})]

    @admin.display(description="Message types in the set")
    def message_types(self, schema: ProtobufSchema) -> str:
        return ", ".join(schema.descriptors().type_names) if schema.descriptor_set else "None yet"

    @admin.display(description="Bindings")
    def bound(self, schema: ProtobufSchema) -> str:
        return format_html_join(mark_safe("<br>"), "{} → {}", schema.bindings)
