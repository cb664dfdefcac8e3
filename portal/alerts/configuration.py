"""The `smtp`, `schedules`, `destinations` and `rules` sections of the YAML."""

from collections.abc import Iterator
from typing import Any

from bus.errors import BusboardError
from portal.alerts.models import Destination, MailServer, Rule, Schedule
from portal.alerts.notices.destinations import configure
from portal.alerts.notices.mail_server import check_mail_server
from portal.alerts.rules import rule_yaml
from portal.alerts.rules.built_in import BUILT_IN_RULES
from portal.alerts.services import fill, shown_draft
from portal.configuration.items import Item
from portal.configuration.sections import SECTIONS, Section


def _read_mail_server(item: Item) -> MailServer:
    server = MailServer.objects.first() or MailServer()
    server.host, server.port, server.user = item.text("host"), item.number("port", 587), item.text("user", "")
    usual = {587: "starttls", 465: "tls"}.get(server.port, "starttls" if server.user else "none")
    server.security, server.sender = (
        item.choice("security", list(dict(MailServer.SECURITIES)), usual),
        item.text("from"),
    )
    try:
        server.set_password(item.optional_text("password"))
    except BusboardError as error:
        raise item.error("password", str(error)) from None
    item.refuse_unknown_keys()
    with rule_yaml.placed(item):
        check_mail_server(server)
    return server


def _export_mail_server() -> Iterator[dict[str, Any]]:
    for each in MailServer.objects.all():
        login = {"user": each.user, "password": each.shown_password} if each.user else {}
        yield {"host": each.host, "port": each.port, "security": each.security, "from": each.sender, **login}


def _read_schedule(item: Item) -> Schedule:
    name, texts = rule_yaml.read_schedule(item)
    schedule = Schedule.objects.filter(name=name).first() or Schedule(name=name)
    schedule.days, schedule.hours, schedule.time_zone = texts
    return schedule


def _export_schedules() -> Iterator[dict[str, Any]]:
    return ({"name": each.name, **each.texts._asdict()} for each in Schedule.objects.all())


def _read_destination(item: Item) -> Destination:
    name = item.name()
    destination = Destination.objects.filter(name=name).first() or Destination(name=name)
    action, params = item.text("action"), rule_yaml.read_params(item) or {}
    item.refuse_unknown_keys()
    try:
        configure(destination, action, params, None)
    except BusboardError as error:
        raise item.error("params", str(error)) from None
    return destination


def _export_destinations() -> Iterator[dict[str, Any]]:
    named = Destination.objects.filter(rule=None)
    return ({"name": each.name, "action": each.action, "params": each.shown_params} for each in named)


def _read_rule(item: Item) -> Rule:
    draft = rule_yaml.read_rule(item)
    rule = Rule.objects.filter(name=draft.name).first() or Rule(name=draft.name)
    with rule_yaml.placed(item):
        fill(rule, draft)
    return rule


def _export_rules() -> Iterator[dict[str, Any]]:
    destinations = {each.name: each for each in Destination.objects.all()}
    for rule in Rule.objects.all():
        if not (rule.built_in and rule.draft in BUILT_IN_RULES):
            yield rule_yaml.written(shown_draft(rule, destinations, with_params=True))


SECTIONS.register(Section("smtp", "mail server", _read_mail_server, _export_mail_server))
SECTIONS.register(Section("schedules", "schedule", _read_schedule, _export_schedules))
SECTIONS.register(Section("destinations", "destination", _read_destination, _export_destinations))
SECTIONS.register(Section("rules", "rule", _read_rule, _export_rules))
