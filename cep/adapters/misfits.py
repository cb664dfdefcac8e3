"""Says why a value did not fit its column, and what to do about it."""

from datetime import datetime, timedelta
from typing import Any

import msgspec

from bus.fields import ARRAY_TYPES, Field, FieldType, field_text
from cep.adapters.rendezvous_types import NATURAL_COLUMNS
from cep.columns import ColumnType
from cep.expressions.errors import shortened
from cep.expressions.values import value_text

_PLAIN_TYPES: dict[type, tuple[str, ColumnType]] = {
    bool: ("boolean", ColumnType.BOOLEAN),
    int: ("integer", ColumnType.LONG),
    float: ("number", ColumnType.FLOAT),
    str: ("string", ColumnType.STRING),
    bytes: ("bytes", ColumnType.BLOB),
    datetime: ("timestamp", ColumnType.TIMESTAMP),
    timedelta: ("interval", ColumnType.INTERVAL),
}


class Misfit(msgspec.Struct):
    """How many values a column could not take, and the latest of them."""

    count: int
    subject: str
    value: str
    found: str
    reason: str


class Repeated(list[Field]):
    """The fields of one message that share a name."""


class NotANumber(float):
    """A nan or inf in JSON, which is how a device prints a reading that failed. No column takes it."""


def misfit_text(value: Any) -> str:
    if type(value) is Repeated:
        return shortened(", ".join(map(misfit_text, value[:20])))
    text = shortened(field_text(value) if type(value) is Field else value_text(value))
    return text.encode(errors="replace").decode()


def explain(value: Any, column_type: ColumnType, path: str) -> tuple[str, str]:
    """The value's type, and the reason with its fix. `path` is how an expression reads the value."""
    kind = value.type if type(value) is Field else type(value)
    one_of_several = (
        f"a column holds one value; give it a path such as {path}[0], or make a row of each item with `each`"
    )
    if kind is NotANumber:
        return "no number", "JSON has no nan or inf, so the reading has probably failed; check the sender"
    if kind is Repeated:
        return "repeated field", one_of_several
    if kind is list:
        return "array or repeated field", one_of_several
    if kind in ARRAY_TYPES:
        return str(kind), one_of_several
    if kind is dict or kind is FieldType.MSG:
        return "submessage", f"a column holds one value; give it a path such as {path}.name"
    found, natural = (
        (str(kind), NATURAL_COLUMNS.get(kind)) if isinstance(kind, FieldType) else _PLAIN_TYPES[kind]
    )
    if kind is str and column_type in (ColumnType.INTEGER, ColumnType.LONG, ColumnType.FLOAT):
        return found, "it is not a number; make the column STRING, or take the number out with an expression"
    cast = f"give it the expression CAST({path} AS {column_type.name})"
    fix = f"make the column {natural.name}, or {cast}" if natural else cast
    return found, f"{column_type.name} does not take {found}; {fix}"
