"""Lengths of time as people type them, in settings, expressions and rows alike."""

import math
import re
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal

from bus.errors import BusboardError
from bus.text.times import MICROSECOND, SECOND_US

UNITS_US = {
    "WEEK": 7 * 86_400_000_000,
    "DAY": 86_400_000_000,
    "HOUR": 3_600_000_000,
    "MINUTE": 60_000_000,
    "SECOND": 1_000_000,
    "MILLISECOND": 1_000,
    "MICROSECOND": 1,
}

_SPELLINGS = {
    **{unit + ending: unit for unit in UNITS_US for ending in ("", "S")},
    **dict.fromkeys(("S", "SEC", "SECS"), "SECOND"),
    **dict.fromkeys(("M", "MIN", "MINS"), "MINUTE"),
    **{"US": "MICROSECOND", "MS": "MILLISECOND", "H": "HOUR", "D": "DAY", "W": "WEEK"},
}
_SEGMENT = re.compile(
    r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?![\d.:]) ?"
    rf"({'|'.join(sorted(_SPELLINGS, key=len, reverse=True))})? ?",
    re.ASCII,
)
_CLOCK = re.compile(r"(\d{1,20}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,20})?))?", re.ASCII)
_LONGEST_SECONDS = 3650 * 86_400


def _segments(text: str, bare_unit: str = "") -> list[tuple[str, str]] | None:
    """(amount, unit) pairs. A number without a unit is of `bare_unit`, if there is one."""
    text, position, segments = " ".join(text.upper().split()), 0, []
    while (segment := _SEGMENT.match(text, position)) and (unit := segment[2] or bare_unit):
        segments.append((segment[1], unit))
        position = segment.end()
    if clock := _CLOCK.fullmatch(text, position):
        return [*segments, *zip(clock.groups("0"), ("HOUR", "MINUTE", "SECOND"), strict=True)]
    return segments if position == len(text) else None


def _microseconds(segments: Iterable[tuple[str, str]]) -> Decimal:
    return sum((Decimal(amount) * UNITS_US[_SPELLINGS[unit.upper()]] for amount, unit in segments), Decimal())


def interval_of(segments: Iterable[tuple[str, str]]) -> timedelta | None:
    """The sum of (amount, unit) pairs, or None if no interval is that long."""
    try:
        total = _microseconds(segments)
        return timedelta(microseconds=round(total)) if total < 2**63 else None
    except ArithmeticError:
        return None


def read_interval(text: str) -> timedelta | None:
    """Reads `1 hour 30 minutes`, `1h30m`, `02:30:15.5` or `3 days 02:30`, with an optional sign."""
    text = text.strip()
    segments = _segments(text.removeprefix("-"))
    length = interval_of(segments) if segments else None
    return -length if length and text.startswith("-") else length


def read_seconds(given: object) -> float:
    """A setting: an interval without a sign, in which a bare number is of seconds."""
    seconds = math.nan
    if isinstance(given, int | float) and not isinstance(given, bool):
        seconds = given
    elif isinstance(given, str) and len(given) < 100 and (segments := _segments(given, "SECOND")) is not None:
        seconds = float(_microseconds(segments) / SECOND_US)
    if not 0 <= seconds <= _LONGEST_SECONDS:
        raise BusboardError(
            f"{str(given)[:40]!r} is not a length of up to ten years; write it like 90s or 5m"
        )
    return float(seconds)


def duration_text(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds and seconds % length == 0:
            return f"{seconds // length:.0f}{unit}"
    return f"{seconds:.6f}".rstrip("0").rstrip(".") + "s"


def interval_text(length: timedelta) -> str:
    signed = length // MICROSECOND
    rest = abs(signed)
    segments = []
    for unit, size in UNITS_US.items():
        if unit != "WEEK" and rest >= size:
            count, rest = divmod(rest, size)
            segments.append(f"{count} {unit.lower()}{'' if count == 1 else 's'}")
    return ("-" if signed < 0 else "") + (" ".join(segments) or "0 seconds")


def rough_duration_text(seconds: float) -> str:
    for unit in ("DAY", "HOUR", "MINUTE"):
        if (count := seconds * SECOND_US / UNITS_US[unit]) >= 2:
            return f"{count:.0f} {unit.lower()}s"
    return f"{max(seconds, 0.1):.1f} s"
