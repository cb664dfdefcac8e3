"""The last stage: when result rows are given."""

from collections import OrderedDict
from collections.abc import Callable, Collection
from operator import itemgetter

from cep.ccl.language.syntax import OutputEvery
from cep.ccl.runtime.contents import Contents
from cep.ccl.runtime.snapshots import Records, dump_all, load_all
from cep.ccl.runtime.stages import NEVER, Key, Stage, in_order, next_boundary
from cep.columns import Row, Rows


class Output(Stage):
    """Without an OUTPUT clause, every row is given at once."""

    def __init__(self) -> None:
        self.given = Rows([], [])

    def give(self, time: int, key: Key, row: Row) -> None:
        self.given.times.append(time)
        self.given.rows.append(row)

    def collect(self) -> Rows:
        given, self.given = self.given, Rows([], [])
        return given


class FirstWithin(Output):
    def __init__(self, interval_us: int) -> None:
        super().__init__()
        self._interval_us = interval_us
        self._muted: OrderedDict[Key, int] = OrderedDict()

    def give(self, time: int, key: Key, row: Row) -> None:
        if key not in self._muted:
            super().give(time, key, row)
            self._muted[key] = time + self._interval_us
            self.due = min(self.due, time + self._interval_us)

    def horizon(self, time: int) -> int:
        return time + self._interval_us

    def fire(self, time: int, steps: int) -> int:
        self._muted.popitem(last=False)
        self.due = next(iter(self._muted.values()), NEVER)
        return 1

    @property
    def held(self) -> int:
        return len(self._muted)

    def dump(self) -> Records:
        return dump_all(self._muted.items())

    def load(self, records: Records) -> None:
        self._muted.update(load_all(records))

    def unload(self, contents: Contents) -> None:
        contents.muted = {key: until - self._interval_us for key, until in self._muted.items()}

    def adopt(self, contents: Contents) -> None:
        for key, since in sorted(contents.muted.items(), key=itemgetter(1)):
            if since + self._interval_us > contents.time:
                self._muted[key] = since + self._interval_us
        self.due = next(iter(self._muted.values()), NEVER)


class Periodic(Output):
    """There is no tick while there is nothing to give, so idle time costs nothing."""

    def __init__(self, clause: OutputEvery) -> None:
        super().__init__()
        self._clause = clause
        self.repeats = clause.repeats
        self._latest: dict[Key, Row | None] = {}  # None for a row that is computed at the tick
        self._backlog: list[Key] = []  # the rest of the tick under way, last first
        self._current: Callable[[Key], Row | None] = lambda key: None
        self._is_alive: Callable[[Key], bool] = lambda key: True

    def follow(self, current: Callable[[Key], Row | None], is_alive: Callable[[Key], bool]) -> None:
        """Says how to compute a group's row, and whether the group still has rows."""
        self._current, self._is_alive = current, is_alive

    def give(self, time: int, key: Key, row: Row) -> None:
        self._latest[key] = row
        if self.due == NEVER:
            self.due = self.horizon(time)

    def mark(self, time: int, keys: Collection[Key]) -> None:
        """Notes that groups have changed, without computing their rows yet."""
        for key in keys:
            self._latest[key] = None
        if self.due == NEVER and keys:
            self.due = self.horizon(time)

    def horizon(self, time: int) -> int:
        return next_boundary(time, self._clause.interval_us, self._clause.offset_us)

    def fire(self, time: int, steps: int) -> int:
        if not self._backlog:
            self._backlog = in_order(self._latest)[::-1]
        steps = min(steps, len(self._backlog))
        for _ in range(steps):
            key = self._backlog.pop()
            if row := self._latest.pop(key) or self._current(key):
                super().give(time, key, row)
                if self.repeats and self._is_alive(key):
                    self._latest[key] = row
        if not self._backlog:
            self.due = self.horizon(time) if self._latest else NEVER
        return steps

    @property
    def held(self) -> int:
        return len(self._latest)

    def dump(self) -> Records:
        yield from dump_all(self._latest.items())
        yield from dump_all(self._backlog)

    def load(self, records: Records) -> None:
        self._latest.update(load_all(records))
        self._backlog.extend(load_all(records))

    def unload(self, contents: Contents) -> None:
        contents.latest = {key: row for key, row in self._latest.items() if row is not None}
        contents.changed |= self._latest.keys() - contents.latest.keys()

    def adopt(self, contents: Contents) -> None:
        for key, row in contents.latest.items():
            self.give(contents.time, key, row)
