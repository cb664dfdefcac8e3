"""What a file cannot always say about itself."""

import re
from datetime import tzinfo
from enum import StrEnum
from typing import NamedTuple

from bus.text.encodings import Charset
from bus.text.layouts import Layout


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


class TimeUnit(StrEnum):
    SECONDS = "s"
    MILLISECONDS = "ms"
    MICROSECONDS = "us"
    NANOSECONDS = "ns"
    DAYS = "days"  # as a spreadsheet counts them


class Conventions(NamedTuple):
    """None leaves a choice to the file, which is refused if it does not settle it."""

    zone: tzinfo | None = None
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None  # of the time column
    charset: Charset | None = None
    # As a table exports them: quotes tell empty text from NULL, formula guards come off, and no letter is recomposed.
    exact_cells: bool = False
    layout: Layout | None = None


_UNIT_SUFFIX = re.compile(r"(?i:[\W_](s|ms|us|ns)\W*$)|[a-z](Ms|Us|Ns)$")


def unit_in_name(name: str) -> TimeUnit | None:
    """As in ts_us, `time (ms)` and timeMs."""
    suffix = _UNIT_SUFFIX.search(name)
    return TimeUnit((suffix[1] or suffix[2]).lower()) if suffix else None
