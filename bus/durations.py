"""Lengths of time as people type them."""

import math
import re

from bus.errors import BusboardError

_UNITS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
}
_PART = r"([0-9]{1,12}(?:\.[0-9]{1,9})?)\s*([a-z]*)\s*"
_LONGEST_SECONDS = 3650 * 86_400


def read_seconds(given: object) -> float:
    """A number of seconds, or text such as 90s, 5 minutes or 1h30m."""
    seconds = math.nan
    if isinstance(given, int | float) and not isinstance(given, bool):
        seconds = given
    elif isinstance(given, str) and len(given) < 40 and not re.sub(_PART, "", text := given.strip().lower()):
        seconds = sum(float(number) * _UNITS.get(unit, math.nan) for number, unit in re.findall(_PART, text))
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
