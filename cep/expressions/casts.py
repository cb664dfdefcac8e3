"""CAST to the nine column types. What does not convert gives NULL."""

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from bus.text.durations import read_interval
from bus.text.encodings import TextError
from bus.text.times import read_timestamp
from bus.text.xml import Doctype, read_tree
from bus.times import MICROSECOND, epoch_us, from_datetime, to_datetime
from cep.expressions.values import Value, value_text

_NUMERAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,4})?", re.ASCII)
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def _number(value: Value) -> int | float | Decimal | None:
    match value:
        case int():
            return value
        case float():
            return None if math.isnan(value) else value
        case str():
            # Through a float, '9007199254740993' would lose its last digit.
            return Decimal(value) if _NUMERAL.fullmatch(value := value.strip()) else None
        case datetime():
            return from_datetime(value)
        case timedelta():
            return value // MICROSECOND
        case _:
            return None


def _to_boolean(value: Value) -> bool | None:
    if isinstance(value, str):
        return _TRUTHS.get(value.strip().lower())
    return bool(value) if isinstance(value, int | float) else None


def _to_whole(bits: int, value: Value) -> int | None:
    number, bound = _number(value), 1 << (bits - 1)
    return int(number) if number is not None and -bound - 1 < number < bound else None


def _to_float(value: Value) -> float | None:
    number = _number(value)
    if number is None:
        return None
    try:
        result = float(number)
    except OverflowError:
        return None
    return result if math.isfinite(result) else None


def to_string(value: Value) -> str | None:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return None
    return None if value is None else value_text(value)


def _to_timestamp(value: Value) -> datetime | None:
    if isinstance(value, int | float | str) and (time_us := epoch_us(value)):
        return to_datetime(time_us)
    if isinstance(value, str):
        return read_timestamp(value)
    microseconds = None if isinstance(value, bool | timedelta) else _to_whole(64, value)
    try:
        return None if microseconds is None else to_datetime(microseconds)
    except OverflowError:
        return None


def _to_interval(value: Value) -> timedelta | None:
    if isinstance(value, str):
        return read_interval(value)
    microseconds = None if isinstance(value, bool | datetime) else _to_whole(64, value)
    return None if microseconds is None else timedelta(microseconds=microseconds)


def to_blob(value: Value) -> bytes | None:
    if isinstance(value, str):
        return value.encode(errors="replace")
    return value if isinstance(value, bytes) else None


def _to_xml(value: Value) -> str | None:
    text = to_string(value)
    try:
        read_tree(text or "", Doctype.WITHOUT_ENTITIES)
    except TextError:
        return None
    return text


CASTS: dict[str, Callable[[Value], Value]] = {
    "BOOLEAN": _to_boolean,
    "INTEGER": partial(_to_whole, 32),
    "LONG": partial(_to_whole, 64),
    "FLOAT": _to_float,
    "STRING": to_string,
    "TIMESTAMP": _to_timestamp,
    "INTERVAL": _to_interval,
    "BLOB": to_blob,
    "XML": _to_xml,
}
