"""The `tables` section of the YAML."""

from collections.abc import Iterator
from typing import Any

from portal.buses.models import Bus
from portal.configuration.items import Item
from portal.configuration.sections import SECTIONS, Section
from portal.core.errors import ParameterError
from portal.streams.typed_columns import read_columns
from portal.tables.checks import check_table
from portal.tables.models import Table, all_tables

_NUMBERS = ("replicas", "partitions", "batch_size", "check_interval_ms", "reconnect_interval_ms")
_TEXTS = {
    "description": "description",
    "from": "source_name",
    "delete_when": "delete_when",
    "preferred_leader": "preferred_leader",
}


def _link(item: Item, key: str) -> tuple[Bus | None, str]:
    if not (link := item.item(key)):
        return None, ""
    found = link.named("bus", Bus.objects.all()), link.text("subject")
    link.refuse_unknown_keys()
    return found


def _read(item: Item) -> Table:
    name = item.name()
    table, usual = all_tables().filter(name=name).first() or Table(name=name), Table()
    table.columns = [[column.name, column.type.value] for column in read_columns(item)]
    table.key, table.enabled = item.texts("key") or [], item.flag("enabled", True)
    for key in _NUMBERS:
        setattr(table, key, item.number(key, getattr(usual, key)))
    for key, field in _TEXTS.items():
        setattr(table, field, item.text(key, ""))
    (table.share_bus, table.share_subject), (table.follow_bus, table.follow_subject) = (
        _link(item, "share"),
        _link(item, "follow"),
    )
    item.refuse_unknown_keys()
    try:
        check_table(table)
    except ParameterError as error:
        raise item.error(error.part, str(error)) from None
    return table


def _export() -> Iterator[dict[str, Any]]:
    usual = Table()
    for table in all_tables():
        links = {
            "share": (table.share_bus, table.share_subject),
            "follow": (table.follow_bus, table.follow_subject),
        }
        yield {
            "name": table.name,
            "columns": dict(table.columns),
            "key": table.key,
            **{
                key: getattr(table, key)
                for key in _NUMBERS
                if key in _NUMBERS[:2] or getattr(table, key) != getattr(usual, key)
            },
            **{key: getattr(table, field) for key, field in _TEXTS.items() if getattr(table, field)},
            **{key: {"bus": bus.name, "subject": subject} for key, (bus, subject) in links.items() if bus},
            "enabled": table.enabled,
        }


# Queries read and fill tables.
SECTIONS.register(Section("tables", "table", _read, _export, before="queries"))
