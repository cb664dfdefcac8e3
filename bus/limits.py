"""Limits that hold in every process. Each is set by an environment variable; see docs/configuration.md."""

import os

from bus.errors import BusboardError
from bus.text.sizes import read_size

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB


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


MAX_MESSAGE_BYTES = read_limit("BUSBOARD_MAX_MESSAGE_BYTES", 64 * MIB)
# The log in Busboard's Redis that a built-in bus is.
WIRE_BYTES = 2 * MAX_MESSAGE_BYTES
MAX_DECODED_BYTES = read_limit("BUSBOARD_MAX_DECODED_BYTES", 8 * MIB)
MAX_NESTING = read_limit("BUSBOARD_MAX_NESTING", 64)
MAX_FILE_BYTES = read_limit("BUSBOARD_MAX_FILE_BYTES", 512 * MIB)
MAX_INFLATED_BYTES = read_limit("BUSBOARD_MAX_INFLATED_BYTES", 2 * GIB)
