"""Time slots by a zone's wall clock. Each is one unbroken stretch of time, also across a clock change."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, tzinfo
from enum import StrEnum
from functools import lru_cache

from bus.times import MICROSECOND, SECOND_US, to_datetime

DAY_US = 86_400 * SECOND_US
# Slots of up to a thousand years around these still have dates.
EARLIEST_US, LATEST_US = -25_567 * DAY_US, 376_200 * DAY_US  # 1900 and 3000

_EPOCH_DAY = date(1970, 1, 1).toordinal()
_FIRST_MONDAY_US = 4 * DAY_US


class Unit(StrEnum):
    SECOND = "SECOND"
    MINUTE = "MINUTE"
    HOUR = "HOUR"
    DAY = "DAY"
    WEEK = "WEEK"
    MONTH = "MONTH"
    QUARTER = "QUARTER"
    YEAR = "YEAR"


_SECONDS = {Unit.SECOND: 1, Unit.MINUTE: 60, Unit.HOUR: 3600, Unit.DAY: 86_400, Unit.WEEK: 7 * 86_400}
_MONTHS = {Unit.MONTH: 1, Unit.QUARTER: 3, Unit.YEAR: 12}


def months_later(time_us: int, months: int) -> int:
    """On the same day of the month, or on the 28th if that day may not exist."""
    moment = to_datetime(time_us)
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    moved = moment.replace(year=max(year, 1), month=month + 1, day=min(moment.day, 28))
    return time_us + (moved - moment) // MICROSECOND


@dataclass(frozen=True)
class Slots:
    unit: Unit
    frequency: int = 1
    # The months after January in which a quarter begins.
    offset: int = 0
    zone: tzinfo = UTC

    def __str__(self) -> str:
        return f"{self.frequency} {self.unit.lower()}{'s' * (self.frequency > 1)}"

    @property
    def months(self) -> int:
        return _MONTHS.get(self.unit, 0) * self.frequency

    @property
    def length_us(self) -> int:
        """The usual length; for months, the longest."""
        return self.months * 31 * DAY_US or _SECONDS[self.unit] * self.frequency * SECOND_US

    def lie_within(self, other: "Slots") -> bool:
        """Whether none of these slots straddles two of the other's."""
        if self.months:
            return (
                bool(other.months)
                and other.months % self.months == (other.offset - self.offset) % self.months == 0
            )
        if other.months:
            return DAY_US % self.length_us == 0
        return other.length_us % self.length_us == (other._origin_us - self._origin_us) % self.length_us == 0

    @property
    def _origin_us(self) -> int:
        return _FIRST_MONDAY_US if self.unit is Unit.WEEK else 0

    def _wall_start(self, wall_us: int) -> int:
        if not self.months:
            return wall_us - (wall_us - self._origin_us) % self.length_us
        day = date.fromordinal(wall_us // DAY_US + _EPOCH_DAY)
        number = day.year * 12 + day.month - 1
        year, month = divmod(number - (number - self.offset) % self.months, 12)
        return (date(year, month + 1, 1).toordinal() - _EPOCH_DAY) * DAY_US

    def _offset_us(self, time_us: int) -> int:
        offset = None if self.zone is UTC else to_datetime(time_us).astimezone(self.zone).utcoffset()
        return offset // MICROSECOND if offset else 0

    def start(self, time_us: int) -> int:
        offset_us = self._offset_us(time_us)
        wall_us = self._wall_start(time_us + offset_us)
        start_us = wall_us - offset_us
        if self._offset_us(start_us - 1) == offset_us:
            return start_us
        seconds = range(start_us, time_us + 1, SECOND_US)
        change_us = seconds[bisect_left(seconds, True, key=lambda each: self._offset_us(each) == offset_us)]
        earlier_offset_us = self._offset_us(change_us - 1)
        # An hour that the clock repeats is two slots of an hour, but lies within one longer slot.
        goes_on = self.length_us > earlier_offset_us - offset_us
        if goes_on and self._wall_start(change_us - 1 + earlier_offset_us) == wall_us:
            return self.start(change_us - 1)
        return change_us

    def end(self, start_us: int) -> int:
        return _end(self, start_us)


@lru_cache(maxsize=4096)
def _end(slots: Slots, start_us: int) -> int:
    usual_us = start_us + slots.length_us
    if slots.start(usual_us) == usual_us and slots.start(usual_us - 1) == start_us:
        return usual_us
    seconds = range(start_us, usual_us + 2 * DAY_US, SECOND_US)
    return seconds[bisect_left(seconds, True, key=lambda each: slots.start(each) != start_us)]


@dataclass(frozen=True)
class Grid:
    """The slots that several time dimensions make together: a week that spans two months is cut in two."""

    parts: tuple[Slots, ...]

    @classmethod
    def of(cls, all_slots: Sequence[Slots]) -> "Grid":
        kept: list[Slots] = []
        for slots in sorted(all_slots, key=lambda each: each.length_us):
            if not any(finer.lie_within(slots) for finer in kept):
                kept.append(slots)
        return cls(tuple(kept))

    @property
    def finest(self) -> Slots:
        return self.parts[0]

    def start(self, time_us: int) -> int:
        return max(slots.start(time_us) for slots in self.parts)

    def end(self, time_us: int) -> int:
        return min(slots.end(slots.start(time_us)) for slots in self.parts)
