"""The admin's forms. A destination's fields are made from each action's declaration."""

from typing import Any, get_args

import yaml
from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import escape
from unfold import widgets

from bus.errors import BusboardError
from bus.text.durations import duration_text, read_seconds
from cep.rules import ActionParameter
from cep.rules.definition import NoData, RuleError
from portal.accounts.secret_fields import show_secret
from portal.alerts.actions import catalogue
from portal.alerts.models import Destination, Rule, Schedule
from portal.alerts.notices.destinations import configure
from portal.alerts.notices.mail_server import check_mail_server
from portal.alerts.rules import rule_yaml
from portal.alerts.rules.drafts import ActionDraft, RuleDraft, Severity
from portal.alerts.rules.gauges import GAUGES
from portal.alerts.services import fill, shown_draft
from portal.configuration.forms import code_area
from portal.configuration.items import Source
from portal.core import encryption
from portal.core.db.validators import validate_name

_SECRET_HELP = "Stored encrypted; or type env:VARIABLE."


def _text(help_text: str = "", **options: Any) -> forms.Field:
    widget = widgets.UnfoldAdminTextInputWidget({"autocomplete": "off"})
    return forms.CharField(**{"required": False, "help_text": help_text, "widget": widget} | options)


def _choice(choices: Any, help_text: str = "", **options: Any) -> forms.Field:
    return _text(
        help_text,
        widget=widgets.UnfoldAdminSelectWidget(choices=[(each, each) for each in choices]),
        **options,
    )


def _secret(help_text: str = "", **options: Any) -> forms.Field:
    widget = widgets.UnfoldAdminPasswordWidget({"autocomplete": "new-password"}, render_value=True)
    return _text(f"{help_text} {_SECRET_HELP}".strip(), widget=widget, **options)


class _CheckedForm(forms.ModelForm[Any]):
    field_of: dict[str, str] = {}

    def check(self) -> None:
        raise NotImplementedError

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        try:
            if not self.errors:
                self.check()
        except BusboardError as error:
            part = getattr(error, "part", "")
            part = self.field_of.get(part, part)
            self.add_error(part if part in self.fields else None, str(error))


class ScheduleForm(_CheckedForm):
    def check(self) -> None:
        self.instance.texts.read()


class MailServerForm(_CheckedForm):
    field_of = {"from": "sender"}
    password = _secret()

    class Meta:
        # The admin shows help as HTML, which would swallow the address.
        help_texts = {"sender": "Such as Busboard &lt;busboard@example.com&gt;."}

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        show_secret(self, "password", self.instance.shown_password)

    def check(self) -> None:
        self.instance.set_password(self.cleaned_data["password"])
        check_mail_server(self.instance)


def parameter_field_name(action: str, parameter: ActionParameter) -> str:
    return f"{action}-{parameter.name}"


def _parameter_field(parameter: ActionParameter) -> forms.Field:
    help_text = escape(f"{parameter.description}{'. Takes ${tokens}.' * parameter.tokens}".lstrip(". "))
    options: dict[str, Any] = {"label": parameter.label or parameter.name, "initial": parameter.default}
    if parameter.choices:
        return _choice(parameter.choices, help_text, **options)
    options |= {"widget": code_area(4, "")} if parameter.multiline else {}
    return _secret(help_text, label=options["label"]) if parameter.secret else _text(help_text, **options)


_ParameterFields: Any = type(
    "ParameterFields",
    (forms.Form,),
    {
        parameter_field_name(name, parameter): _parameter_field(parameter)
        for name, kind in catalogue().actions.items()
        for parameter in kind.parameters
    },
)


class DestinationForm(_CheckedForm, _ParameterFields):
    name = _text(required=True, validators=[validate_name])
    action = forms.ChoiceField(
        choices=[(name, kind.label or name) for name, kind in catalogue().actions.items()],
        widget=widgets.UnfoldAdminSelectWidget,
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._action_before = self.instance.action
        self.initial = dict(self.initial) | {
            f"{self.instance.action}-{name}": value for name, value in self.instance.shown_params.items()
        }
        for name, value in encryption.shown(self.instance.encrypted_params).items():
            if (field := f"{self.instance.action}-{name}") in self.fields:
                self.field_of = self.field_of | {name: field}
                show_secret(self, field, value)

    def check(self) -> None:
        action, self.instance.action = self.cleaned_data["action"], self._action_before
        parameters = catalogue().actions[action].parameters
        given = {each.name: self.cleaned_data[parameter_field_name(action, each)] for each in parameters}
        configure(self.instance, action, given, None)


class RuleForm(_CheckedForm):
    description = _text(max_length=300)
    hierarchy = _text("schema/cube/hierarchy. A rule watches a hierarchy, a stream or a monitor.")
    level = _text("By default the deepest.")
    watched_stream = _text(label="Stream")
    key = _text("The stream's columns that tell incidents apart.")
    monitor = _choice(["", *GAUGES], "A part of Busboard itself.")
    set = _text("Such as AvgDuration > 250000. The Alerts page has an editor with a preview.")
    clear = _text("By default, the set condition no longer holding.")
    evaluate = _choice(["closed", "live"], "Closed slots, or also the open one.")
    hold = _text("How long the condition must hold, such as 5m.")
    no_data = _choice(["", *get_args(NoData)])
    no_data_after = _text("Such as 5m. By default one slot.")
    severity = _choice(get_args(Severity), initial="warning")
    owner = _text("An operator of this name may change the rule.", max_length=200)
    actions = _text(
        widget=code_area(6, "- {destination: on-call, when: [set, clear]}"), help_text="As in YAML."
    )

    field_of = {"stream": "watched_stream"}

    class Meta:
        model = Rule
        fields = ["name", "enabled", "schedule"]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.instance.pk:
            draft = shown_draft(
                self.instance, {each.name: each for each in Destination.objects.all()}, with_params=True
            )
            actions = [rule_yaml.written(each) for each in draft.actions]
            self.initial = (
                dict(self.initial)
                | draft.model_dump(exclude={"schedule"})
                | {
                    "watched_stream": draft.stream,
                    "key": ", ".join(draft.key),
                    "hold": duration_text(draft.hold) if draft.hold else "",
                    "no_data_after": duration_text(draft.no_data_after) if draft.no_data_after else "",
                    "actions": yaml.safe_dump(actions, sort_keys=False, allow_unicode=True)
                    if actions
                    else "",
                }
            )

    def _seconds(self, name: str) -> float:
        try:
            return read_seconds(self.cleaned_data[name] or 0)
        except BusboardError as error:
            raise ValidationError(str(error)) from None

    def clean_hold(self) -> float:
        return self._seconds("hold")

    def clean_no_data_after(self) -> float:
        return self._seconds("no_data_after")

    def clean_actions(self) -> list[ActionDraft]:
        try:
            return list(
                map(
                    rule_yaml.read_action, Source("this field", self.cleaned_data["actions"]).listed("action")
                )
            )
        except BusboardError as error:
            raise ValidationError(str(error)) from None

    def check(self) -> None:
        data: dict[str, Any] = self.cleaned_data
        schedule: Schedule | None = data["schedule"]
        settings = {name: data[name] for name in RuleDraft.model_fields if name in data} | {
            "name": self.instance.name,
            "stream": data["watched_stream"],
            "key": data["key"].replace(",", " ").split(),
            "schedule": schedule.name if schedule else "",
            "no_data": data["no_data"] or None,
        }
        try:
            fill(self.instance, RuleDraft.model_validate(settings))
        except ValueError as error:
            raise RuleError("", str(error)) from None
