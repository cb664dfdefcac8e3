"""Reading a column's stored values as another type. One that would not say the same becomes NULL."""

from collections.abc import Callable
from functools import cache
from typing import Any

from cep.columns import ColumnType
from cep.json_rows import RowError, value_from_json, value_from_text, value_to_json

_TEXTS = (ColumnType.STRING, ColumnType.XML)
_NUMBERS = (ColumnType.INTEGER, ColumnType.LONG, ColumnType.FLOAT)
_WIDENINGS: dict[tuple[ColumnType, ColumnType], Callable[[Any], Any]] = {
    (ColumnType.INTEGER, ColumnType.LONG): int,
    (ColumnType.INTEGER, ColumnType.FLOAT): float,
    (ColumnType.LONG, ColumnType.FLOAT): float,
    (ColumnType.XML, ColumnType.STRING): str,
}


def keeps_values(old: ColumnType, new: ColumnType) -> bool:
    """Whatever they are. Only a long beyond 2**53 is rounded, as a float."""
    return old is new or (old, new) in _WIDENINGS


@cache
def converter(old: ColumnType, new: ColumnType) -> Callable[[Any], Any] | None:
    """None where the types are equal."""
    if old is new:
        return None
    if widen := _WIDENINGS.get((old, new)):
        return lambda value: None if value is None else widen(value)
    return lambda value: None if value is None else _converted(value, old, new)


def is_kept(value: Any, old: ColumnType, new: ColumnType) -> bool:
    """Whether a value that is not NULL says the same afterwards."""
    converted = convert(value) if (convert := converter(old, new)) else value
    return converted is not None and (type(value) is not int or new not in _NUMBERS or converted == value)


def _text(value: Any) -> str:
    plain = value_to_json(value)
    return str(plain).lower() if type(plain) is bool else str(plain)


def _converted(value: Any, old: ColumnType, new: ColumnType) -> Any:
    if new in _TEXTS:
        return _text(value)
    try:
        if old in _TEXTS:
            read = value_from_text(value, new)
            # The text "007" is more than the number 7.
            is_same = new is ColumnType.TIMESTAMP or _text(read) in (value, f"{value}.0")
            return read if is_same else None
        return value_from_json(value, new) if old in _NUMBERS and new in _NUMBERS else None
    except RowError:
        return None
