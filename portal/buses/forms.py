"""The admin's form for a bus. Each kind's fields are made from its options."""

from typing import Any

from django import forms
from django.utils.html import escape, format_html, format_html_join
from unfold.widgets import (
    UnfoldAdminPasswordWidget,
    UnfoldAdminSelectWidget,
    UnfoldAdminTextareaWidget,
    UnfoldAdminTextInputWidget,
)

from bus.transports import KINDS
from bus.transports.base import BusKind, Option, OptionError
from portal.accounts.secret_fields import show_secret
from portal.buses.models import Bus

_SECRET_HELP = "Stored encrypted; or type env:VARIABLE."

CLIENTS, PATTERNS, EVERYTHING = "clients", "patterns", "everything"
FOLLOWING_KINDS = [kind for kind in KINDS.values() if kind.can_follow]


def field_name(kind: BusKind, option_name: str) -> str:
    return f"{kind.name}_{option_name}"


class LinesField(forms.CharField):
    def __init__(self, help_text: str) -> None:
        super().__init__(required=False, help_text=help_text, widget=UnfoldAdminTextareaWidget({"rows": 2}))

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


def _option_field(option: Option) -> forms.Field:
    widget: forms.Widget
    if option.choices:
        widget = UnfoldAdminSelectWidget(choices=[(choice, choice) for choice in option.choices])
    elif option.document:
        widget = UnfoldAdminTextareaWidget({"rows": 2, "data-from-file": "", "spellcheck": "false"})
    elif option.secret:
        widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"}, render_value=True)
    else:
        widget = UnfoldAdminTextInputWidget({"autocomplete": "off"})
    help_text = escape(f"{option.help} {_SECRET_HELP if option.secret else ''}".strip())
    if option.warning:
        help_text += format_html('<strong class="bb-warning">{}</strong>', option.warning)
    return forms.CharField(label=option.label, required=False, help_text=help_text, widget=widget)


def _watch_field(kind: BusKind) -> forms.Field:
    choices = {
        CLIENTS: (
            "What the server's clients use",
            "The subjects of its streams and subscribers, as they come and go, and any patterns below.",
        ),
        PATTERNS: ("These patterns", "Only the patterns below."),
        EVERYTHING: (
            "Everything, for test systems",
            f"This changes how the server behaves. {kind.footprint.harm}",
        ),
    }
    labels = [(name, format_html("{}<small>{}</small>", *words)) for name, words in choices.items()]
    widget = forms.RadioSelect({"class": "bb-choices"})
    return forms.ChoiceField(label="Watch", required=False, choices=labels, initial=CLIENTS, widget=widget)


def watch_choice(bus: Bus) -> str:
    return (
        CLIENTS if bus.follow_clients else EVERYTHING if bus.subjects == [bus.syntax.everything] else PATTERNS
    )


_OptionFields: Any = type(
    "OptionFields",
    (forms.Form,),
    {
        field_name(kind, option.name): _option_field(option)
        for kind in KINDS.values()
        for option in kind.options
    }
    | {field_name(kind, "watch"): _watch_field(kind) for kind in FOLLOWING_KINDS},
)


class BusForm(forms.ModelForm[Bus], _OptionFields):
    kind = forms.ChoiceField(
        choices=[(kind.name, kind.label) for kind in KINDS.values()], widget=UnfoldAdminSelectWidget
    )
    subjects = LinesField(
        format_html(
            "Patterns to watch, one a line, in the bus's own syntax. {}",
            format_html_join(
                "",
                '<span class="bb-when-kind-{}">Leave it empty for all. {}</span>',
                ((kind.name, kind.footprint.always) for kind in KINDS.values() if not kind.can_follow),
            ),
        )
    )
    exclude = LinesField("Patterns to leave out, one a line, such as heartbeats.")
    rolling_age = forms.CharField(
        label="Keep for",
        required=False,
        widget=UnfoldAdminTextInputWidget,
        help_text="Such as 24h. Traffic's time range and search then reach this far back, on disk.",
    )
    rolling_size = forms.CharField(
        label="Keep up to",
        required=False,
        widget=UnfoldAdminTextInputWidget,
        help_text="Such as 500MiB; 10GiB if only an age is given. With neither, nothing is kept.",
    )

    class Meta:
        model = Bus
        fields = [
            "name",
            "kind",
            "description",
            "subjects",
            "exclude",
            "partitions",
            "metrics_depth",
            "writable",
            "enabled",
        ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["metrics_depth"].required = False
        self._browses_nothing = bool(self.instance.pk) and not self.instance.watched_patterns
        if self.instance.pk:
            self.initial.update(self.instance.rolling_texts())
            for name, value in self.instance.shown_options().items():
                self.initial[field_name(self.instance.bus_kind, name)] = value
            for name, value in self.instance.secret_variables().items():
                show_secret(self, field_name(self.instance.bus_kind, name), value)
            if self.instance.bus_kind.can_follow:
                self._show_watch_choice(self.instance)
            elif self._browses_nothing:
                self.fields["subjects"].help_text = (
                    "This bus browses nothing, and logs only what adapters ask for. "
                    f"Give patterns, one a line, or {escape(self.instance.syntax.everything)} for all."
                )
            for name in ("name", "kind"):
                self.fields[name].disabled = True
            self.fields[
                "name"
            ].help_text = "The name and the kind are fixed, since the bus's log belongs to them."

    def _show_watch_choice(self, bus: Bus) -> None:
        choice = self.initial[field_name(bus.bus_kind, "watch")] = watch_choice(bus)
        if choice == EVERYTHING:
            self.initial["subjects"] = []
        elif harmful := bus.harmful_patterns:
            warning = f"{', '.join(harmful)} changes how the server behaves. {bus.bus_kind.footprint.harm}"
            self.fields["subjects"].help_text += format_html(
                '<strong class="bb-warning">{}</strong>', warning
            )

    def _chosen_patterns(self, kind: BusKind) -> tuple[list[str] | None, bool | None]:
        """`subjects` and `follow_clients`. None stands for the default."""
        typed, choice = (
            self.cleaned_data.get("subjects", []),
            self.cleaned_data.get(field_name(kind, "watch")),
        )
        if choice == EVERYTHING:
            return [kind.syntax.everything], False
        if choice == PATTERNS and not (typed or self._browses_nothing):
            raise OptionError("subjects", "there are none; give at least one, or choose another way to watch")
        return (
            (typed, choice == CLIENTS) if choice else (typed or ([] if self._browses_nothing else None), None)
        )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        data["metrics_depth"] = data.get("metrics_depth") or self.instance.metrics_depth
        self.instance.partitions = data["partitions"] = data.get("partitions") or 1
        if kind := KINDS.get(data.get("kind", "")):
            self.instance.kind = kind.name
            options = {option.name: data.get(field_name(kind, option.name), "") for option in kind.options}
            if self.instance.has_unreadable_secrets:  # the form showed none, so empty does not mean removed
                options = {name: value for name, value in options.items() if value}
            try:
                self.instance.set_options(options)
            except OptionError as error:
                self.add_error(field_name(kind, error.option), error.problem)
            try:
                subjects, follow_clients = self._chosen_patterns(kind)
                self.instance.set_patterns(subjects, data.get("exclude", []), follow_clients=follow_clients)
                data["subjects"], data["exclude"] = self.instance.subjects, self.instance.exclude
                self.instance.set_rolling(data.get("rolling_age", ""), data.get("rolling_size", ""))
            except OptionError as error:
                self.add_error(error.option, error.problem)
        super().clean()
        return data
