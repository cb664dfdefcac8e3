"""Limits that hold in every process. Each is set by an environment variable; see docs/configuration.md."""

import os
import re

from bus.errors import BusboardError

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

_UNITS = {"": 1, "b": 1, "k": KIB, "m": MIB, "g": GIB}
_AMOUNT = re.compile(r"(\d+)\s*(b?|[kmg](?:i?b)?)")


def read_size(text: str) -> int:
    match = _AMOUNT.fullmatch(text.strip().lower().replace("_", ""))
    if match is None or not 0 < int(match[1][:20]) * _UNITS[match[2][:1]] < 2**62:
        raise BusboardError(f"{text!r} is no size; use a positive whole number with a unit, such as 64MiB")
    return int(match[1]) * _UNITS[match[2][:1]]


def read_limit(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    if not text:
        return default
    try:
        return read_size(text)
    except BusboardError:
        raise BusboardError(
            f"{variable} is {text!r}; set it to a positive whole number, such as 5000 or 64MiB"
        ) from None


def size_text(size: int) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return "1 byte" if size == 1 else f"{size} bytes"


MAX_MESSAGE_BYTES = read_limit("BUSBOARD_MAX_MESSAGE_BYTES", 64 * MIB)
MAX_DECODED_BYTES = read_limit("BUSBOARD_MAX_DECODED_BYTES", 8 * MIB)
MAX_NESTING = read_limit("BUSBOARD_MAX_NESTING", 64)
MAX_FILE_BYTES = read_limit("BUSBOARD_MAX_FILE_BYTES", 512 * MIB)
MAX_INFLATED_BYTES = read_limit("BUSBOARD_MAX_INFLATED_BYTES", 2 * GIB)
