"""When a rule may fire: weekdays and hours in a time zone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo

from bus.errors import BusboardError
from bus.times import from_datetime, to_datetime

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_MINUTES = 24 * 60
_RANGE = re.compile(r"\s*(?:-|–|\bto\b)\s*")


@dataclass(frozen=True)
class Schedule:
    days: frozenset[int]
    # Minutes after midnight. Hours that pass midnight belong to the day on which they begin.
    hours: tuple[tuple[int, int], ...]
    zone: tzinfo

    def _stretches(self, time_us: int) -> Iterator[tuple[int, int]]:
        today = to_datetime(time_us).astimezone(self.zone).date()
        for day in (today + timedelta(days=number) for number in range(-1, 8)):
            midnight = datetime.combine(day, time(), self.zone)
            for start, end in self.hours if day.weekday() in self.days else ():
                yield (
                    from_datetime(midnight + timedelta(minutes=start)),
                    from_datetime(midnight + timedelta(minutes=end)),
                )

    def opening(self, time_us: int) -> int:
        """`time_us` if the schedule covers it, or else the next time that it does."""
        return next(max(start, time_us) for start, end in self._stretches(time_us) if end > time_us)

    def covers(self, time_us: int) -> bool:
        return self.opening(time_us) == time_us


def read_days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for part in re.split(r"[,;\s]+", _RANGE.sub("-", text.strip().lower() or "mon-sun").strip(",;")):
        ends = [
            next((at for at, day in enumerate(_DAYS) if len(word) > 1 and day.startswith(word)), -1)
            for word in part.split("-")
        ]
        if -1 in ends or len(ends) > 2:
            raise BusboardError(f"{part[:40]!r} is not a weekday; write them like Mon-Fri, Sun")
        days.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    return frozenset(days)


def read_hours(text: str) -> tuple[tuple[int, int], ...]:
    hours = []
    for part in re.split("[,;]", text.strip().strip(",;") or "0-24"):
        ends = [_minutes(each) for each in _RANGE.split(part.strip())]
        if len(ends) != 2 or min(ends) < 0 or ends[0] == ends[1] or ends[0] == _DAY_MINUTES:
            raise BusboardError(f"{part.strip()[:40]!r} is not a range of hours; write it like 08:00-17:30")
        hours.append((ends[0], ends[1] + _DAY_MINUTES * (ends[1] < ends[0])))
    return tuple(sorted(hours))


def _minutes(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,2})(?:[:.h]?([0-5][0-9]))?", text)
    minutes = int(found[1]) * 60 + int(found[2] or 0) if found else -1
    return minutes if minutes <= _DAY_MINUTES else -1
