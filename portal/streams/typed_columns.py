"""Columns and their types as people write them, in YAML and in the admin."""

from bus.errors import BusboardError
from cep.columns import Column, ColumnType
from portal.configuration.items import Item
from portal.core.names import suggestion

_ALIASES = {"int": "integer", "bigint": "long", "double": "float", "bool": "boolean", "text": "string"}


def read_column(name: str, type_name: str) -> Column:
    known = [each.value for each in ColumnType]
    lowered = _ALIASES.get(type_name.lower(), type_name.lower())
    if lowered not in known:
        raise BusboardError(f"column {name!r}: {type_name!r} is not a type; {suggestion(lowered, known)}")
    return Column(name, ColumnType(lowered))


def read_columns(item: Item) -> list[Column]:
    pairs = item.pairs("columns")
    if not pairs:
        raise item.error("columns", "there are none; write them like {id: long, service: string}")
    try:
        return [read_column(*pair) for pair in pairs]
    except BusboardError as error:
        raise item.error("columns", str(error)) from None
