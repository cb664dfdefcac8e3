"""The values that expressions compute with, and their text."""

import json
from datetime import datetime, timedelta
from typing import Any

from bus.limits import MAX_NESTING
from bus.text.durations import interval_text

Value = bool | int | float | str | bytes | datetime | timedelta | dict[str, Any] | list[Any] | None

# Types are tested with `type(value) in ...`, since isinstance takes a boolean for a number.
NUMBERS = frozenset({int, float})

# Longer text is not built, so that nested REPLACE or REPEAT cannot fill the memory.
MAX_BUILT_CHARACTERS = 1_000_000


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
