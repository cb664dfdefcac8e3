"""Times that are sent without an offset."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from typing import Any

from bus.text.times import read_iso
from bus.times import SECOND_US, from_datetime, to_datetime
from cep.adapters.errors import SettingError
from cep.json_rows import RowError
from cep.row_files.dates import zone_named

_MINUTE_US = 60 * SECOND_US
# By this much a sender's clock may be off, or its message under way.
_SKEW_US = 5 * _MINUTE_US
# Those that some place has, in minutes.
_OFFSETS = {*range(-720, 841, 60), -570, -210, -150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825}


def read_zone(name: str) -> tzinfo | None:
    try:
        return zone_named(name.strip()) if name.strip() else None
    except RowError as error:
        raise SettingError(str(error), "time_zone") from None


def in_zone(value: Any, zone: tzinfo, arrival_us: int) -> Any:
    """The time that a text without an offset names in this zone. Any other value stays as it is."""
    if type(value) is not str or (local := read_iso(value)) is None or local.tzinfo:
        return value
    usual_us, other_us = (from_datetime(local.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
    if usual_us != other_us:
        # A change of the clocks skips or repeats it. A message that has just arrived tells which is meant.
        shift_us = abs(other_us - usual_us)
        recent = [each for each in (usual_us, other_us) if -_SKEW_US <= arrival_us - each < shift_us]
        usual_us = max(recent, default=usual_us)
    try:
        return to_datetime(usual_us)
    except OverflowError:
        return value


def offset_from_arrival(times: Iterable[tuple[datetime, int]]) -> int | None:
    """The zone's offset, in minutes, by which most of these times are ahead of their arrival."""
    found: Counter[int | None] = Counter()
    for moment, arrival_us in times:
        ahead_us = from_datetime(moment.replace(tzinfo=UTC)) - arrival_us
        minutes = round(ahead_us / (15 * _MINUTE_US)) * 15
        found[
            minutes if minutes in _OFFSETS and abs(ahead_us - minutes * _MINUTE_US) <= _SKEW_US else None
        ] += 1
    return next((each for each, count in found.items() if 2 * count > found.total()), None)


def offset_name(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def distance_text(minutes: int) -> str:
    return f"{abs(minutes) / 60:g} h {'behind' if minutes < 0 else 'ahead of'} its messages' arrival"
