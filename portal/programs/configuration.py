"""The `variables`, `databases` and `programs` sections of the YAML."""

from collections.abc import Iterator
from typing import Any

from bus.errors import BusboardError
from portal.configuration.items import Item
from portal.configuration.sections import SECTIONS, Section
from portal.programs.formats.yaml_files import as_item, read_program
from portal.programs.models import Database, Program, VariableSet
from portal.programs.services import define


def _read_variables(item: Item) -> VariableSet:
    name = item.name()
    row = VariableSet.objects.filter(name=name).first() or VariableSet(name=name)
    row.values = dict(item.pairs("values") or ())
    item.refuse_unknown_keys()
    return row


def _read_database(item: Item) -> Database:
    name, url = item.name(), item.text("url")
    item.refuse_unknown_keys()
    row = Database.objects.filter(name=name).first() or Database(name=name)
    try:
        row.set_url(url)
    except BusboardError as error:
        raise item.error("url", str(error)) from None
    return row


def _read_program(item: Item) -> Program:
    enabled, owner, program = item.flag("enabled", True), item.text("owner", ""), read_program(item)
    row = Program.objects.filter(name=program.name).first() or Program(name=program.name)
    row.enabled, row.owner = enabled, owner or row.owner
    try:
        define(row, program)
    except BusboardError as error:
        raise item.error(None, str(error)) from None
    return row


def _export_programs() -> Iterator[dict[str, Any]]:
    for row in Program.objects.all():
        yield (
            as_item(row.definition())
            | ({"owner": row.owner} if row.owner else {})
            | ({} if row.enabled else {"enabled": False})
        )


SECTIONS.register(
    Section("variables", "variables", _read_variables, lambda: VariableSet.objects.values("name", "values"))
)
SECTIONS.register(
    Section(
        "databases",
        "database",
        _read_database,
        lambda: ({"name": row.name, "url": row.shown_url()} for row in Database.objects.all()),
    )
)
SECTIONS.register(Section("programs", "program", _read_program, _export_programs))
