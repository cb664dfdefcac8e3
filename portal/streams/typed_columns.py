"""Columns and their types as people write them, in YAML and in the admin."""

from bus.errors import BusboardError
from cep.columns import Column, ColumnType
from portal.configuration.items import suggestion

_ALIASES = {"int": "integer", "bigint": "long", "double": "float", "bool": "boolean", "text": "string"}


def read_column(name: str, type_name: str) -> Column:
    known = [each.value for each in ColumnType]
    lowered = _ALIASES.get(type_name.lower(), type_name.lower())
    if lowered not in known:
        raise BusboardError(f"column {name!r}: {type_name!r} is not a type; {suggestion(lowered, known)}")
    return Column(name, ColumnType(lowered))
