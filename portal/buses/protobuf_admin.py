"""The admin's pages for Protobuf schemas."""

import base64
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.utils.html import format_html_join
from django.utils.safestring import mark_safe
from unfold.widgets import UnfoldAdminFileFieldWidget, UnfoldAdminTextareaWidget

from portal.accounts.admin_base import AuditedAdmin
from portal.buses.models import MAX_DESCRIPTOR_SET_BYTES, ProtobufSchema


class BindingsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(" ".join(pair) for pair in value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        # A pattern may hold spaces on some buses; a type's name never does.
        pairs = [line.strip().rsplit(maxsplit=1) for line in (value or "").splitlines() if line.strip()]
        for pair in pairs:
            if len(pair) < 2:
                raise ValidationError(f"{pair[0]!r} is one word; write a pattern, a space and a message type")
        return pairs

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(self.prepare_value(initial or []).split() != (data or "").split())


class ProtobufSchemaForm(forms.ModelForm[ProtobufSchema]):
    upload = forms.FileField(
        label="Descriptor set",
        required=False,
        widget=UnfoldAdminFileFieldWidget,
        help_text="Make it with <code>protoc --include_imports --descriptor_set_out=types.desc FILE.proto</code>",
    )
    # A browser forgets the chosen file when the form comes back with a mistake.
    earlier_upload = forms.CharField(required=False, widget=forms.HiddenInput)
    bindings = BindingsField(
        widget=UnfoldAdminTextareaWidget({"rows": 4, "spellcheck": "false"}),
        help_text="A subject pattern and a message type on each line, as in <code>orders.&gt; shop.Order</code>. "
        "Where patterns overlap, the narrowest wins.",
    )

    class Meta:
        model = ProtobufSchema
        fields = ["name", "bus", "bindings"]

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        try:
            if content := self._uploaded():
                self.instance.set_descriptor_set(content)
                self.data = {key: self.data.get(key) for key in self.data}
                self.data["earlier_upload"] = base64.b64encode(content).decode()
                self["upload"].help_text = "The file that you chose is kept; choose one to replace it."
            elif not self.instance.descriptor_set and "upload" not in self.errors:
                self.add_error("upload", "Choose the file.")
        except ValidationError as error:
            self.add_error("upload", error)
        if not self.errors.keys() & {"upload", "bus", "bindings"}:
            try:
                self.instance.bus = data["bus"]
                self.instance.set_bindings(data["bindings"])
                data["bindings"] = self.instance.bindings
            except ValidationError as error:
                self.add_error("bindings", error)
        super().clean()
        return data

    def _uploaded(self) -> bytes:
        if upload := self.cleaned_data.get("upload"):
            return bytes(upload.read(MAX_DESCRIPTOR_SET_BYTES + 1))
        try:
            return base64.b64decode(self.cleaned_data.get("earlier_upload", ""))
        except ValueError:
            raise ValidationError("Choose the file again.") from None


@admin.register(ProtobufSchema)
class ProtobufSchemaAdmin(AuditedAdmin):
    form = ProtobufSchemaForm
    fields = ["name", "bus", "upload", "bindings", "message_types", "earlier_upload"]
    readonly_fields = ["message_types"]
    list_display = ["name", "bus", "bound"]

    def construct_change_message(self, request: Any, form: Any, formsets: Any, add: bool = False) -> str:
        changed = ("descriptor_set" if name.endswith("upload") else name for name in form.changed_data)
        return "" if add else ", ".join(dict.fromkeys(changed))

    @admin.display(description="Message types in the set")
    def message_types(self, schema: ProtobufSchema) -> str:
        return ", ".join(schema.descriptors().type_names) if schema.descriptor_set else "None yet"

    @admin.display(description="Bindings")
    def bound(self, schema: ProtobufSchema) -> str:
        return format_html_join(mark_safe("<br>"), "{} → {}", schema.bindings)
