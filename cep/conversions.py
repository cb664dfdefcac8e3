"""Reading a column's stored values as another type. One that would not say the same becomes NULL."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from operator import ne
from typing import Any

from bus.times import epoch_us, to_datetime
from cep.coercion import INTEGER_RANGE, LONG_RANGE
from cep.columns import ColumnType
from cep.expressions.values import as_number
from cep.json_rows import RowError, value_from_text, value_to_json

_TEXTS = (ColumnType.STRING, ColumnType.XML)
_NUMBERS = (ColumnType.INTEGER, ColumnType.LONG, ColumnType.FLOAT)
_RANGES = {ColumnType.INTEGER: INTEGER_RANGE, ColumnType.LONG: LONG_RANGE}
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


def count_lost(values: Sequence[Any], old: ColumnType, new: ColumnType) -> int:
    """Of these values, none of them NULL: those that do not say the same afterwards."""
    if (old, new) == (ColumnType.LONG, ColumnType.FLOAT):
        return sum(map(ne, values, map(float, values)))
    if keeps_values(old, new) or new in _TEXTS or not (convert := converter(old, new)):
        return 0
    return sum(count for value, count in Counter(values).items() if convert(value) is None)


def is_kept(value: Any, old: ColumnType, new: ColumnType) -> bool:
    return not count_lost([value], old, new)


def _text(value: Any) -> str:
    plain = value_to_json(value)
    return str(plain).lower() if type(plain) is bool else str(plain)


def _converted(value: Any, old: ColumnType, new: ColumnType) -> Any:
    if new in _TEXTS:
        return _text(value)
    if old in _NUMBERS and new in _NUMBERS:
        return int(value) if value % 1 == 0 and int(value) in _RANGES[new] else None
    is_number = old in _NUMBERS or (old in _TEXTS and as_number(value) is not None)
    if new is ColumnType.TIMESTAMP and is_number:
        return to_datetime(time_us) if (time_us := epoch_us(value)) else None
    try:
        read = value_from_text(value, new) if old in _TEXTS else None
    except RowError:
        return None
    # The text "007" is more than the number 7.
    return read if new is ColumnType.TIMESTAMP or _text(read) in (value, f"{value}.0") else None
