"""The values that expressions compute with, and their text."""

import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from bus.limits import MAX_NESTING
from bus.times import MICROSECOND

Value = bool | int | float | str | bytes | datetime | timedelta | dict[str, Any] | list[Any] | None

# Types are tested with `type(value) in ...`, since isinstance takes a boolean for a number.
NUMBERS = frozenset({int, float})

# Longer text is not built, so that nested REPLACE or REPEAT cannot fill the memory.
MAX_BUILT_CHARACTERS = 1_000_000

UNITS_US = {
    "WEEK": 7 * 86_400_000_000,
    "DAY": 86_400_000_000,
    "HOUR": 3_600_000_000,
    "MINUTE": 60_000_000,
    "SECOND": 1_000_000,
    "MILLISECOND": 1_000,
    "MICROSECOND": 1,
}

_AMOUNT = r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})"
_SEGMENT = re.compile(rf"{_AMOUNT} ?({'|'.join(UNITS_US)})S? ?", re.ASCII)
_CLOCK = re.compile(r"(\d{1,20}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,20})?))?", re.ASCII)


def read_timestamp(text: str) -> datetime | None:
    """Reads ISO 8601, in UTC unless it has an offset."""
    # fromisoformat also takes 20260308 and 2026W10, which in a message are more likely ids.
    text = text.strip()
    if text[4:5] != "-" and text[8:9] != "T":
        return None
    try:
        moment = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
        return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def interval_of(segments: list[tuple[str, str]]) -> timedelta | None:
    """The sum of (amount, unit) pairs, or None if no interval is that long."""
    try:
        total = sum(Decimal(amount) * UNITS_US[unit.upper().removesuffix("S")] for amount, unit in segments)
        return timedelta(microseconds=round(total)) if total < 2**63 else None
    except ArithmeticError:
        return None


def read_interval(text: str) -> timedelta | None:
    """Reads `1 hour 30 minutes`, `02:30:15.5` or `3 days 02:30`, with an optional sign."""
    text = " ".join(text.upper().split())
    position = 1 if text.startswith("-") else 0
    segments = []
    while segment := _SEGMENT.match(text, position):
        segments.append((segment[1], segment[2]))
        position = segment.end()
    if clock := _CLOCK.fullmatch(text, position):
        segments += zip(clock.groups("0"), ("HOUR", "MINUTE", "SECOND"), strict=True)
    elif position < len(text) or not segments:
        return None
    length = interval_of(segments)
    return -length if length and text.startswith("-") else length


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
            return _interval_text(value)
        case dict() | list():
            return _json_text(value, MAX_NESTING)
        case _:
            return str(value)


def _interval_text(length: timedelta) -> str:
    signed = length // MICROSECOND
    rest = abs(signed)
    segments = []
    for unit, size in UNITS_US.items():
        if unit != "WEEK" and rest >= size:
            count, rest = divmod(rest, size)
            segments.append(f"{count} {unit.lower()}{'' if count == 1 else 's'}")
    return ("-" if signed < 0 else "") + (" ".join(segments) or "0 seconds")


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
