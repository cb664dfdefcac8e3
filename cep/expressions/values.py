"""The values that expressions compute with, and their text."""

import json
import re
from datetime import datetime, timedelta
from typing import Any

from bus.limits import MAX_NESTING
from bus.text.durations import interval_text
from bus.text.times import epoch_us, read_timestamp, to_datetime

Value = bool | int | float | str | bytes | datetime | timedelta | dict[str, Any] | list[Any] | None

# Types are tested with `type(value) in ...`, since isinstance takes a boolean for a number.
NUMBERS = frozenset({int, float})

# Longer text is not built, so that nested REPLACE or REPEAT cannot fill the memory.
MAX_BUILT_CHARACTERS = 1_000_000

_NUMERAL = re.compile(
    r"\s*+[-+]?(?:(\d{1,400}+)|(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,4})?|INF|Infinity)\s*+", re.ASCII
)


def as_number(value: Any) -> Any:
    """A number, also from text that is one. Else None."""
    if type(value) is not str:
        return value if type(value) in NUMBERS else None
    if not (found := _NUMERAL.fullmatch(value)):
        return None
    return int(value) if found[1] else float(value)


def as_time(value: Any) -> datetime | None:
    """A time, also from ISO 8601 or from a count since 1970. Else None."""
    if type(value) is datetime:
        return value
    if type(value) is str and (moment := read_timestamp(value)):
        return moment
    time_us = epoch_us(value) if type(value) in NUMBERS or type(value) is str else None
    return None if time_us is None else to_datetime(time_us)


def value_text(value: Value) -> str:
    """The exact text of a value. NULL is empty, bytes are hex, and objects and arrays are JSON."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case bytes():
            return value.hex()
        case datetime():
            return value.isoformat(timespec="microseconds")
        case timedelta():
            return interval_text(value)
        case dict() | list():
            return _json_text(value, MAX_NESTING)
        case _:
            return str(value)


def _json_text(value: Value, levels: int) -> str:
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    if not isinstance(value, dict | list):
        return json.dumps(value_text(value), ensure_ascii=False)
    if not levels:
        return "…"
    if isinstance(value, list):
        return "[" + ",".join([_json_text(item, levels - 1) for item in value]) + "]"
    members = [f"{_json_text(str(name), 0)}:{_json_text(item, levels - 1)}" for name, item in value.items()]
    return "{" + ",".join(members) + "}"
