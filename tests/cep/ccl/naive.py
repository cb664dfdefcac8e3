"""The semantics again, as slowly and plainly as possible. It shares no code with the engine.

Time is walked one unit at a time, and every window, join and aggregate is recomputed from the whole history.
"""

import math
import statistics
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations, pairwise, product
from typing import Any, NamedTuple

COLUMNS = ("k", "g", "x")
SCHEMA = "SCHEMA (k STRING, g LONG, x FLOAT)"


class Event(NamedTuple):
    time: int
    stream: str
    k: Any
    g: Any
    x: Any
    number: int = 0


class Window(NamedTuple):
    size: int
    counts_rows: bool
    tumbles: bool
    per: tuple = ()
    is_named: bool = False


class Source(NamedTuple):
    alias: str
    stream: str
    window: Window | None = None
    is_absent: bool = False


class Written(NamedTuple):
    text: str
    compute: Any


@dataclass
class Query:
    sources: list
    items: list  # of Written, over a combination, or with aggregates over a list of them
    is_aggregated: bool = False
    keys: list = field(default_factory=list)  # of (alias, column)
    where: Written | None = None
    having: Written | None = None
    output: tuple = ()  # ("EVERY" or "ALL EVERY" or "FIRST WITHIN", interval, offset)
    within: int = 0  # a pattern's interval
    is_once: bool = False
    on: list = field(default_factory=list)  # of (alias, alias, column)

    @property
    def inputs(self):
        return list(dict.fromkeys(source.stream for source in self.sources))


def _exact_sum(values, divisor=1):
    odd = [value for value in values if not math.isfinite(value)]
    return sum(odd) if odd else float(sum(map(Fraction, values)) / divisor)


def _deviation(values):
    if len(values) < 2:
        return None
    return (
        math.sqrt(statistics.variance(map(Fraction, values))) if all(map(math.isfinite, values)) else math.nan
    )


def _percentile(values, share):
    rank, rest = divmod((len(values) - 1) * share, 1)
    below, above = values[rank], values[rank + bool(rest)]
    if below == above or not (math.isfinite(below) and math.isfinite(above)):
        return below if below == above else below + above
    return below + (above - below) * float(rest)


def aggregate(name, values):
    if name == "LAST":
        return values[-1] if values else None
    values = [value for value in values if value is not None]
    ordered = sorted(value for value in values if value == value)
    if name.startswith("COUNT"):
        return len(values) if name == "COUNT" else len(set(ordered))
    if name in ("SUM", "AVG"):
        return _exact_sum(values, 1 if name == "SUM" else len(values)) if values else None
    if name == "INCREASE":
        exact = [Fraction(value) for value in values if math.isfinite(value)]
        return float(sum(b - a if b >= a else max(b, 0) for a, b in pairwise(exact))) if exact else None
    if name == "STDDEV":
        return _deviation(values)
    if not ordered:
        return None
    return {"MIN": ordered[0], "MAX": ordered[-1], "PERCENTILE": _percentile(ordered, Fraction(7, 10))}[name]


def _equal(one, other):
    return one is not None and one == other


def _sorted(keys):
    return sorted(keys, key=lambda key: [(value is not None, value) for value in key])


def _numbers(combination):
    return [event.number for event in combination.values()]


class Naive:
    def __init__(self, query):
        self.query = query
        self.history = []
        self.current = []  # the combinations that the aggregates see, oldest first
        self.used = set()
        self.latest = {}
        self.touched = set()
        self.passed_at = {}
        self.results = []
        self.mode = query.output[0] if query.output else ""

    def run(self, events, start, until):
        query = self.query
        events = [event for event in events if event.stream in query.inputs]
        unkept = [source.stream for source in query.sources if not source.window]
        turns = (
            query.inputs if query.within else sorted(query.inputs, key=lambda name: (name in unkept, name))
        )
        events.sort(key=lambda event: (event.time, turns.index(event.stream)))
        events = [event._replace(number=number) for number, event in enumerate(events)]
        for now in range(start, until):
            if self.mode.endswith("EVERY") and (now - query.output[2]) % query.output[1] == 0:
                self._tick(now)
            self._change(now, [], is_expiry=True)
            for event in [event for event in events if event.time == now]:
                self.history.append(event)
                found = self._matches(event) if query.within else self._joined(now)
                self._change(now, [each for each in found if event in each.values()])
            if query.within and query.sources[-1].is_absent:
                for first in [event for event in self.history if event.time + query.within == now]:
                    self._change(now, self._matches(first, is_time_out=True))
        return self.results

    def _window(self, source, now):
        rows, window = [event for event in self.history if event.stream == source.stream], source.window
        if not window:
            return [event for event in rows if event is self.history[-1]]
        if not window.counts_rows:
            if window.tumbles:
                return [event for event in rows if event.time // window.size == now // window.size]
            return [event for event in rows if event.time + window.size > now]
        grouped = (
            [] if window.is_named else [name for alias, name in self.query.keys if alias == source.alias]
        )
        kept = []
        for event in rows:
            alike = [
                other.number
                for other in rows
                if all(getattr(other, name) == getattr(event, name) for name in [*window.per, *grouped])
            ]
            count = (len(alike) - 1) % window.size + 1 if window.tumbles else window.size
            kept += [event] * (event.number in alike[-count:])
        return kept

    def _joined(self, now):
        sources = self.query.sources
        rows = product(*[self._window(source, now) for source in sources])
        found = [{source.alias: event for source, event in zip(sources, each, strict=True)} for each in rows]
        return [each for each in found if self._passes(each)]

    def _passes(self, combination):
        return not self.query.where or self.query.where.compute(combination)

    def _agrees(self, combination):
        return all(
            _equal(getattr(combination[one], name), getattr(combination[other], name))
            for one, other, name in self.query.on
            if one in combination and other in combination
        )

    def _matches(self, event, is_time_out=False):
        query = self.query
        if query.sources[-1].is_absent != is_time_out:
            return []
        present = [source for source in query.sources if not source.is_absent]
        recent = [each for each in self.history if each.time >= event.time - query.within * (not is_time_out)]
        found = []
        for rows in sorted(
            combinations(recent, len(present)), key=lambda rows: [r.number for r in rows[::-1]]
        ):
            match = {source.alias: row for source, row in zip(present, rows, strict=True)}
            if (
                rows[0 if is_time_out else -1] is event
                and all(match[source.alias].stream == source.stream for source in present)
                and self._agrees(match)
                and self._passes(match)
                and not self._is_interrupted(match)
                and not self.used & set(_numbers(match))
            ):
                found.append(match)
                self.used |= set(_numbers(match) if query.is_once else ())
        return found

    def _is_interrupted(self, match):
        bounds, place = [*_numbers(match), len(self.history)], 0
        for source in self.query.sources:
            if not source.is_absent:
                place += 1
                continue
            for event in self.history[bounds[place - 1] + 1 : bounds[place]]:
                if event.stream == source.stream and self._agrees({**match, source.alias: event}):
                    return True
        return False

    def _key(self, combination):
        return tuple(getattr(combination[alias], name) for alias, name in self.query.keys)

    def _change(self, now, entering, is_expiry=False):
        query = self.query
        if not query.is_aggregated:
            for combination in entering:
                if not query.having or query.having.compute(combination):
                    row = tuple(item.compute(combination) for item in query.items)
                    self._give(now, self._key(combination), row)
            return
        leaving = []
        if not query.within and all(source.window for source in query.sources):
            remaining = {tuple(_numbers(each)) for each in self._joined(now)}
            leaving = [each for each in self.current if tuple(_numbers(each)) not in remaining]
            self.current = [each for each in self.current if tuple(_numbers(each)) in remaining]
        self.current += entering
        changed = entering + (leaving if is_expiry or self.mode.endswith("EVERY") else [])
        for key in _sorted({self._key(each) for each in changed}):
            self.touched.add(key)
            if row := self._group_row(key):
                self._give(now, key, row)

    def _group_row(self, key):
        members = [each for each in self.current if self._key(each) == key]
        if self.query.having and not self.query.having.compute(members):
            return None
        return (*key, *[item.compute(members) for item in self.query.items])

    def _give(self, now, key, row):
        if self.mode.endswith("EVERY"):
            self.latest[key] = row
        elif not self.mode or now >= self.passed_at.get(key, -math.inf) + self.query.output[1]:
            self.passed_at[key] = now
            self.results.append((now, *row))

    def _tick(self, now):
        rows = self.latest
        if self.mode == "EVERY":
            self.latest = {}
        elif self.query.is_aggregated:
            rows = {key: self._group_row(key) for key in self.touched | set(map(self._key, self.current))}
            self.touched = set()
        self.results += [(now, *rows[key]) for key in _sorted(rows) if rows[key]]
