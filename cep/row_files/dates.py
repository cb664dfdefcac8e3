"""Times as people and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

from bus.text.spreadsheets import date_of_serial
from bus.text.times import epoch_unit, from_datetime
from cep.json_rows import RowError, quoted
from cep.row_files.conventions import DateOrder, TimeUnit

_MICROSECONDS = {
    TimeUnit.SECONDS: Decimal(1_000_000),
    TimeUnit.MILLISECONDS: Decimal(1000),
    TimeUnit.MICROSECONDS: Decimal(1),
    TimeUnit.NANOSECONDS: Decimal("0.001"),
}
_TIME_RANGE = range(
    from_datetime(datetime.min.replace(tzinfo=UTC)), from_datetime(datetime.max.replace(tzinfo=UTC)) + 1
)
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[A-Z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:ST|ND|RD|TH)?"
_WEEKDAY = r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]{0,6},? )?"
_CLOCK = (
    r"(?:(?:T|,? (?:AT )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[AP]M)?"
    r" ?(?P<offset>Z|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|UTC|GMT)?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + date + _CLOCK, re.ASCII)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d?)[-/](?P<other>\d\d?)[-/](?P<year>\d{4}|\d\d)",
        rf"{_DAY}[-. ] ?{_MONTH}[-, ] ?(?P<year>\d{{4}}|\d\d)",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    )
]


def read_date(text: str, order: DateOrder) -> datetime | None:
    """A time without an offset comes back naive. `order` settles 01/02/2026."""
    # fromisoformat also takes 20260308, which may as well be an id or a count of seconds.
    if text[4:5] == "-" or text[8:9] == "T":
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    text = " ".join(text.upper().split())
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            with suppress(ValueError):
                return datetime.fromisoformat(_iso_text(match.groupdict(""), order))
    return None


def _iso_text(parts: dict[str, str], order: DateOrder) -> str:
    if "first" in parts:
        day_first = order is DateOrder.DAY_FIRST
        day, month = (parts["first"], parts["other"]) if day_first else (parts["other"], parts["first"])
    else:
        day, month = parts["day"], parts["month"]
    if month in _MONTHS:
        month = str(_MONTHS.index(month) + 1)
    year, hour = parts["year"], int(parts["hour"] or 0)
    if len(year) == 2:
        year = ("20" if year < "69" else "19") + year
    if parts["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + 12 * (parts["half"] == "PM")
    offset = parts["offset"] and (parts["offset"].removeprefix("UTC").removeprefix("GMT") or "Z")
    return (
        f"{year}-{month:0>2}-{day:0>2}T{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}{offset}"
    )


def time_of_date(moment: datetime, text: str, zone: tzinfo | None) -> int:
    if moment.tzinfo is None:
        if zone is None:
            raise RowError(
                f"{quoted(text)} names no time zone; add Z or an offset, "
                "or give the zone, as in --time-zone UTC or --time-zone Europe/Zurich"
            )
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise RowError(
                f"{quoted(text)} is skipped or repeated by a clock change in {zone}; add its offset"
            )
    return _in_range(from_datetime(moment), text, "correct it")


def time_of_number(number: int | str, unit: TimeUnit | None, zone: tzinfo | None) -> int:
    """`number` is an integer, or a number's plain text. Without a `unit`, its size gives one."""
    if unit is TimeUnit.DAYS:
        try:
            return time_of_date(date_of_serial(float(number)), str(number), zone or UTC)
        except (OverflowError, ValueError):
            raise RowError(
                f"{number} days lie outside the years 1 to 9999; name its unit with --time-unit"
            ) from None
    unit = unit or TimeUnit(epoch_unit(float(str(number))) or TimeUnit.MICROSECONDS)
    if type(number) is int and unit is TimeUnit.MICROSECONDS and number in _TIME_RANGE:
        return number
    exact = Decimal(number)
    if exact.is_finite() and int(exact.as_tuple().exponent) > 0:
        raise RowError(f"{number} has lost digits, as in a spreadsheet's short form; save the column as text")
    if not exact.is_finite() or (unit is TimeUnit.MICROSECONDS and exact != exact.to_integral_value()):
        raise RowError(f"{number} is not a whole number of microseconds; name its unit with --time-unit")
    time_us = int((exact * _MICROSECONDS[unit]).to_integral_value("ROUND_FLOOR"))
    return _in_range(time_us, f"{number} {unit}", "name its unit with --time-unit")


def _in_range(time_us: int, text: str, fix: str) -> int:
    if time_us not in _TIME_RANGE:
        raise RowError(f"{quoted(text)} lies outside the years 1 to 9999; {fix}")
    return time_us


def zone_named(name: str) -> tzinfo:
    """Takes UTC, an offset such as +09:00, or a name such as Europe/Zurich."""
    with suppress(ValueError):
        if zone := datetime.fromisoformat(
            f"2000-01-01T00:00{name.upper().removeprefix('UTC') or 'Z'}"
        ).tzinfo:
            return zone
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise RowError(f"there is no time zone {quoted(name)}; write UTC, +09:00 or Europe/Zurich") from None
