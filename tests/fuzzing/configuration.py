"""Fuzz targets for configuration, rules and programs. Nothing is kept or started, and nothing may connect."""

from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import yaml
from django.db import transaction

from bus.errors import BusboardError
from bus.transports.local import LOCAL
from cep.programs import build
from portal.accounts.roles import Principal, Role
from portal.configuration import sections
from portal.configuration.items import Source, decode_text
from portal.programs.formats.files import WRITERS, read_program_file
from tests.support.metrics import calls_xml, hierarchy

_DEMO = Path(__file__).parents[2] / "portal/demo"
_ADMIN = Principal("fuzzer", Role.ADMIN)
_STREAM = "streams: [{name: S, columns: {id: long, at: timestamp, s: string}}]\n"
_SCHEMA = calls_xml(hierarchies=hierarchy("All", ["service", "minutes"], ["Hits"]))
_WATCHED = Source("watched.yaml", _STREAM + yaml.safe_dump({"metrics": [{"schema": _SCHEMA}]}))
_CONFIGURATIONS = [
    "version: 1\nbuses:\n- &a {name: a, kind: nats, url: 'nats://127.0.0.1:1', subjects: [a.>], token: x}\n"
    "- {<<: *a, name: b, writable: true}\n- {name: c, kind: mqtt, url: 'mqtt://127.0.0.1:1'}",
    "buses: [{name: r, kind: rendezvous, daemon: 'tcp:127.0.0.1:1', service: 7500, network: ';'}]",
    _STREAM
    + "adapters: [{name: a, direction: input, bus: local, subject: a.*, stream: S, columns: {s: a.b}}]",
    _STREAM + "queries: [{name: q, ccl: INSERT INTO T SELECT id FROM S}]",
    _STREAM
    + "tables: [{name: T, columns: {id: long}, key: [id], from: S, delete_when: id < 0, replicas: 1}]",
    'lists: [{name: l, messages: \'{"subject": "a", "text": "b"}\'}]\nvariables: [{name: v, values: {a: b}}]',
    "comparisons: [{name: c, ignore: [a], tolerances: [{path: p, absolute: 0.1}]}]",
    "dashboards: [{name: d, range: 5m, panels: [{kind: feed, bus: local, x: 0, y: 0, width: 2, height: 2}]}]",
    "roles: [{name: r, level: viewer, buses: [{bus: local, subjects: [a.>]}], masks: [{fields: [card]}]}]",
    "watches: [{bus: local, subject: a.>}]\ndatabases: [{name: d, url: 'sqlite:///a.db'}]",
]
_RULES = [
    "rules:\n- {name: r, hierarchy: Calls/C/All, level: minutes, set: Hits > 5, clear: Hits < 2, hold: 30s,\n"
    "   no_data: alert, severity: critical, actions: [{action: client, params: {connection: c}}]}",
    "rules: [{name: r, stream: S, key: id, set: s = 'a', schedule: s}]\n"
    "schedules: [{name: s, time_zone: Europe/London, days: [mon-fri], hours: ['08:00-17:30']}]",
    "destinations: [{name: d, action: webhook, params: {url: 'http://127.0.0.1:1/${rule}'}}]",
]


def _apply(data, *sources):
    with (
        patch("socket.socket.connect", side_effect=AssertionError("it connects")),
        patch("socket.getaddrinfo", side_effect=AssertionError("it looks a host up")),
        transaction.atomic(),
    ):
        try:
            sections.apply(_ADMIN, [*sources, Source("a.yaml", decode_text(data, "a.yaml"))])
        except BusboardError:
            pass
        else:
            sections.export(_ADMIN)
        transaction.set_rollback(True)


def rules(data):
    _apply(data, _WATCHED)


def program(data):
    with suppress(BusboardError):
        read = read_program_file(data, "a")
        for write in WRITERS.values():
            write(read)
        build(read, LOCAL).rehearse()


def _programs(format):
    demo = yaml.safe_load((_DEMO / "programs.yaml").read_text())["programs"]
    read = [read_program_file(yaml.safe_dump(each).encode(), "a.yaml") for each in demo]
    return [WRITERS[format](each.model_copy(update={"rows": each.rows[:1]})).encode() for each in read]


TARGETS = {
    "configuration": (_apply, lambda: [each.encode() for each in _CONFIGURATIONS]),
    "rules": (rules, lambda: [each.encode() for each in _RULES]),
    "program-yaml": (program, lambda: _programs("yaml")),
    "program-xml": (program, lambda: _programs("xml")),
}
