"""From the readings of counters to their steps, which add up over any slots and any number of meters.

A step belongs to the slot of the reading that ends it. A reading that comes late splits a step that was counted
already, so each meter's readings are kept: the newest apart from the others, since most facts need no more.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple, Protocol

from bus.limits import read_limit
from cep.columns import Row
from cep.counters import Number, step
from cep.metrics.measures.summaries import Increase
from cep.metrics.plan import Key, LevelPlan

MAX_READINGS = read_limit("BUSBOARD_MAX_METER_READINGS", 5000)
_MOST_NEWEST, _LEAST_NEWEST = 64, 8

# Its time and value. A value of None stands for the readings that were forgotten between its neighbours.
Reading = Sequence[Number | None]


class Shelf(NamedTuple):
    """Holds a part of one meter's readings, for one summary of one level."""

    level: LevelPlan
    number: int
    meter: Key
    is_newest: bool


class ReadingStore(Protocol):
    most_readings: int | None  # of one meter

    def load(self, shelves: Sequence[Shelf]) -> Mapping[Shelf, list[Reading]]: ...

    def store(self, shelf: Shelf, readings: list[Reading]) -> None: ...


class MemoryReadings:
    most_readings: int | None = None

    def __init__(self) -> None:
        self._shelves: dict[Shelf, list[Reading]] = {}

    def load(self, shelves: Sequence[Shelf]) -> Mapping[Shelf, list[Reading]]:
        return self._shelves

    def store(self, shelf: Shelf, readings: list[Reading]) -> None:
        self._shelves[shelf] = readings


class Use(NamedTuple):
    """What a meter's slot gains. Both are negative where a late reading has taken a part of a step away."""

    meter: Key
    slot_us: int
    amount: Number
    span_us: int


class Meters:
    """A meter is a key of the hierarchy's deepest level, with the value of the attribute METER if there is one."""

    def __init__(self, level: LevelPlan, number: int, summary: Increase) -> None:
        self.level, self.summary, self._number = level, summary, number
        plan = level.hierarchy
        pickers = [*plan.key_pickers(plan.levels[-1].key_dimensions), *summary.meter_indexes]
        self._pickers: list[Callable[[Row], object]] = [
            itemgetter(each) if isinstance(each, int) else each for each in pickers
        ]
        self._time = plan.time or summary.time

    def count(
        self, facts: Iterable[Row], owns: Callable[[Key], bool], store: ReadingStore, *, older: bool
    ) -> tuple[list[Use], list[Row]]:
        """Also gives the facts that lie among forgotten readings. `older` facts arrived before all that it knows."""
        index, by_meter = self.summary.index, defaultdict[Key, list[Row]](list)
        for fact in facts:
            if fact[index] is not None:
                by_meter[tuple([pick(fact) for pick in self._pickers])].append(fact)
        arrived = {meter: sorted(own, key=self._time.pick) for meter, own in by_meter.items() if owns(meter)}
        newest = self._load(store, arrived, is_newest=True)
        reaching_back = [
            meter
            for meter, own in arrived.items()
            if len(newest[meter]) + len(own) > _MOST_NEWEST
            or (newest[meter] and self._time.microseconds(own[0]) <= _time(newest[meter][0]))
        ]
        earlier = self._load(store, reaching_back, is_newest=False)
        uses, unplaced = list[Use](), list[Row]()
        for meter, own in arrived.items():
            known = earlier.get(meter, []) + newest[meter]
            forgotten = _forgotten(known)
            fresh: list[Reading] = []
            for fact in own:
                if (time_us := self._time.microseconds(fact)) in forgotten:
                    unplaced.append(fact)
                else:
                    fresh.append((time_us, fact[index]))
            if fresh:
                readings = sorted(fresh + known if older else known + fresh, key=_time)
                uses += self._uses(meter, known, readings, _time(fresh[0]))
                self._keep(store, meter, readings, is_whole=meter in earlier)
        return uses, unplaced

    def _load(
        self, store: ReadingStore, meters: Iterable[Key], *, is_newest: bool
    ) -> dict[Key, list[Reading]]:
        shelves = [Shelf(self.level, self._number, meter, is_newest) for meter in meters]
        found = store.load(shelves)
        return {shelf.meter: found.get(shelf, []) for shelf in shelves}

    def _uses(self, meter: Key, known: list[Reading], readings: list[Reading], from_us: int) -> Iterator[Use]:
        """The steps that are new, less those that they replace."""
        before, after = _steps(known, from_us), _steps(readings, from_us)
        grid, slots = self.level.grid, dict[int, tuple[Number, int]]()
        for sign, own, other in ((1, after, before), (-1, before, after)):
            for pair, (time_us, amount, span_us) in own.items():
                if pair not in other:
                    slot_us = grid.start(time_us) if grid else 0
                    total, spanned_us = slots.get(slot_us, (0, 0))
                    slots[slot_us] = total + sign * amount, spanned_us + sign * span_us
        return (Use(meter, slot_us, *gained) for slot_us, gained in slots.items())

    def _keep(self, store: ReadingStore, meter: Key, readings: list[Reading], *, is_whole: bool) -> None:
        if is_whole:
            earlier, readings = readings[:-_LEAST_NEWEST], readings[-_LEAST_NEWEST:]
            if (most := store.most_readings) and len(earlier) > most + 2:
                earlier = _thinned(earlier, most)
            store.store(Shelf(self.level, self._number, meter, False), earlier)
        store.store(Shelf(self.level, self._number, meter, True), readings)


def _time(reading: Reading) -> int:
    return int(reading[0] or 0)


def _steps(readings: list[Reading], from_us: int) -> dict[tuple[int, int], tuple[int, Number, int]]:
    """Of those that end at this time or later, by their two readings. A meter's first reading is a step of nothing."""
    return {
        (id(earlier), id(later)): (_time(later), step(earlier[1], later[1]), _time(later) - _time(earlier))
        for earlier, later in pairwise(readings[:1] + readings)
        if _time(later) >= from_us and earlier[1] is not None and later[1] is not None
    }


def _forgotten(readings: list[Reading]) -> range:
    """The times between the readings on either side of the mark, with those of the two."""
    marks = (at for at, each in enumerate(readings) if each[1] is None)
    at = next(marks, None)
    return range(0) if at is None else range(_time(readings[at - 1]), _time(readings[at + 1]) + 1)


def _thinned(readings: list[Reading], most: int) -> list[Reading]:
    """The first stays, since retained facts fill a new measurement from the newest back."""
    kept = readings[-most:]
    return [readings[0], (_time(readings[0]), None), *kept[kept[0][1] is None :]]
