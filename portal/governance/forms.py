"""The admin's forms for roles and sign-on providers."""

from collections.abc import Callable, Sequence
from typing import Any

import yaml
from django import forms
from django.core.exceptions import ValidationError
from unfold.widgets import (
    UnfoldAdminPasswordWidget,
    UnfoldAdminSelectWidget,
    UnfoldAdminTextareaWidget,
)

from portal.accounts.models import RestrictedRole, SignOn, role_choices
from portal.accounts.restrictions import GRANTED
from portal.accounts.secret_fields import show_secret
from portal.configuration.items import ConfigurationError, Item, Source
from portal.core.errors import ParameterError
from portal.governance import providers, rules


def _lines(help_text: str = "", example: str = "", rows: int = 2, **options: Any) -> forms.CharField:
    widget = UnfoldAdminTextareaWidget({"rows": rows, "spellcheck": "false", "placeholder": example})
    return forms.CharField(required=False, widget=widget, help_text=help_text, **options)


def _given_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _yaml_lines(entries: Sequence[object]) -> str:
    return "".join(
        "- "
        + yaml.safe_dump(each, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10_000)
        for each in entries
    ).strip()


class RoleForm(forms.ModelForm[RestrictedRole]):
    buses = _lines(
        'A YAML list. Without <code>subjects</code>, the whole bus. <code>- {bus: "*"}</code> is every bus. '
        "An operator sends only to the patterns under <code>publish</code>.",
        '- {bus: local, subjects: ["orders.>"], exclude: ["orders.audit.>"], publish: [orders.test]}',
        rows=4,
    )
    masks = _lines(
        "A YAML list. A name hides that field at any depth. Without <code>bus</code> and "
        "<code>subject</code>, it holds everywhere.",
        '- {fields: [card, customer.name], bus: local, subject: "orders.>"}',
        rows=3,
    )
    streams = _lines()
    tables = _lines()
    metrics = _lines(label="Metric schemas")
    alerts = _lines(label="Alerts of these rules")
    recordings = _lines()
    dashboards = _lines()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for key, entries in rules.shown_rules(self.instance).items():
            self.initial[key] = "\n".join(entries) if key in GRANTED else _yaml_lines(entries)

    def _read(self, key: str, read: Callable[[Sequence[Item]], Any]) -> Any:
        try:
            return read(Source(key.capitalize(), self.cleaned_data[key]).listed(""))
        except ConfigurationError as error:
            raise ValidationError(str(error)) from None

    def clean_buses(self) -> Any:
        return self._read("buses", rules.read_bus_rules)

    def clean_masks(self) -> Any:
        return self._read("masks", rules.read_masks)

    def clean(self) -> dict[str, Any] | None:
        data, role = self.cleaned_data, self.instance
        if not self.errors:
            role.name, role.level = data.get("name", role.name), data["level"]
            grants = {str(what): _given_lines(data[what]) for what in GRANTED}
            try:
                rules.set_rules(role, data["buses"], data["masks"], grants)
            except ParameterError as error:
                self.add_error(error.part if error.part in self.fields else None, str(error))
        return super().clean()


class SignOnForm(forms.ModelForm[SignOn]):
    client_secret = forms.CharField(
        required=False,
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}, render_value=True),
        help_text="It is stored encrypted. <code>env:NAME</code> reads it from that variable instead.",
    )
    group_roles = _lines(
        "A group, a colon and a role on each line. The first line with one of a person's groups applies.",
        "bus-admins: admin\ntraders: viewer",
        rows=4,
        label="Groups",
    )
    default_role = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "None: they cannot log in"), *role_choices()],
        widget=UnfoldAdminSelectWidget,
        help_text="For people in none of those groups.",
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        show_secret(self, "client_secret", providers.shown_secret(self.instance))
        self.initial["group_roles"] = "\n".join(": ".join(pair) for pair in self.instance.groups)

    def clean_group_roles(self) -> list[tuple[str, str]]:
        pairs: dict[str, str] = {}
        for line in _given_lines(self.cleaned_data["group_roles"]):
            group, _, role = line.rpartition(":")
            if not group.strip():
                raise ValidationError(f"{line!r} names no role; write a group, a colon and a role")
            pairs.setdefault(group.strip(), role.strip())
        return list(pairs.items())

    def clean(self) -> dict[str, Any] | None:
        data, provider = self.cleaned_data, self.instance
        if not self.errors:
            provider.scopes, provider.default_role = data["scopes"], data["default_role"]
            try:
                providers.configure(provider, data["issuer"], data["client_secret"], data["group_roles"])
                data["issuer"] = provider.issuer
            except ParameterError as error:
                self.add_error("group_roles" if error.part == "groups" else error.part, str(error))
        return super().clean()
