from django import forms
from django.utils.html import format_html

from portal.core.encryption import STORED, variable_of


def show_secret(form: forms.BaseForm, name: str, shown: str) -> None:
    """A variable's name goes beside the field. In it, it would come back as if it had been entered again."""
    form.initial = {**form.initial, name: STORED if shown else ""}
    if variable_of(shown):
        field = form.fields[name]
        field.help_text = f"{field.help_text} {format_html('It is now <code>{}</code>.', shown)}"
