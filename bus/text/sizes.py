"""Numbers of bytes as people type and read them."""

import re

from bus.errors import BusboardError

_UNITS = {"": 1, "b": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_AMOUNT = re.compile(r"(\d+)\s*(b?|[kmg](?:i?b)?)")


def read_size(text: str) -> int:
    match = _AMOUNT.fullmatch(text.strip().lower().replace("_", ""))
    if match is None or not 0 < int(match[1][:20]) * _UNITS[match[2][:1]] < 2**62:
        raise BusboardError(f"{text!r} is no size; use a positive whole number with a unit, such as 64MiB")
    return int(match[1]) * _UNITS[match[2][:1]]


def size_text(size: int) -> str:
    for name in ("GiB", "MiB", "KiB"):
        if size >= (unit := _UNITS[name[0].lower()]):
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return "1 byte" if size == 1 else f"{size} bytes"
