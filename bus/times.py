"""The public names of `bus.text.times`."""

from bus.text.times import (
    EPOCH,
    MICROSECOND,
    SECOND_US,
    TimeError,
    epoch_us,
    format_time,
    from_datetime,
    now_us,
    parse_time,
    to_datetime,
)

__all__ = [
    "EPOCH",
    "MICROSECOND",
    "SECOND_US",
    "TimeError",
    "epoch_us",
    "format_time",
    "from_datetime",
    "now_us",
    "parse_time",
    "to_datetime",
]
