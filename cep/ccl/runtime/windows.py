"""Windows say which rows leave, and when."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from cep.ccl.language.syntax import Keep
from cep.ccl.runtime.contents import Place
from cep.ccl.runtime.snapshots import ITEMS_IN_A_RECORD, Packed, Records, dump_all, dump_some, load_all
from cep.ccl.runtime.stages import NEVER, Key, Stage, next_boundary
from cep.columns import Row
from cep.expressions.evaluators import Evaluator

# A row with its number. Plain tuples of plain values are no work for the garbage collector.
Entry = tuple[int, Row]
# When it leaves, and then the same.
_Timed = tuple[int, int, Row]

# A deque takes 600 bytes, which is too much for each key of KEEP LAST PER.
_MAX_LIST_ROWS = 64
# Below this, packing would cost time and save little.
_MAX_UNPACKED_ROWS = 4096


class Window(Stage):
    def put(self, time: int, row: Row, entry: Entry | None) -> Sequence[Entry]:
        """Returns what the row pushes out. A rejected row has no entry, but takes a place."""
        raise NotImplementedError

    def pop(self) -> Entry:
        """The entry that is due."""
        raise NotImplementedError

    def entries(self) -> Iterator[Entry]:
        raise NotImplementedError

    def places(self) -> list[Place]:
        raise NotImplementedError

    def refill(self, places: Iterable[Place], accepts: Evaluator | None, time: int) -> None:
        """Keeps those of another window's rows that it would hold at this time."""
        for arrived, number, row, partition in places:
            if row is None:
                self._reserve(partition)
            else:
                self.put(arrived, row, (number, row) if accepts is None or accepts(row) else None)
        while self.due <= time:
            self.pop()

    def _reserve(self, partition: Key) -> None:
        """The place of a rejected row."""


class WindowPlan(NamedTuple):
    keep: Keep
    partition_of: Callable[[Row], Key]

    def start(self, *, packs: bool = False) -> Window:
        """Packing saves room only if nothing else holds the rows, as a join's index does."""
        return _CountWindow(self) if self.keep.counts_rows else _TimeWindow(self.keep, packs)


class _TimeWindow(Window):
    """Partitions make no difference to it. Only its two ends are in use, so the middle can be packed."""

    def __init__(self, keep: Keep, packs: bool) -> None:
        self._size, self._tumbles, self._packs = keep.size, keep.tumbles, packs
        self._oldest: deque[_Timed] = deque()  # empty only if the window is
        self._middle: deque[Packed] = deque()
        self._newest: list[_Timed] = []

    def put(self, time: int, row: Row, entry: Entry | None) -> Sequence[Entry]:
        if entry:
            deadline = next_boundary(time, self._size) if self._tumbles else time + self._size
            self._append((deadline, entry[0], row))
        return ()

    def _append(self, timed: _Timed) -> None:
        if not self._oldest:
            self._oldest.append(timed)
            self.due = timed[0]
            return
        newest = self._newest
        newest.append(timed)
        if len(newest) == ITEMS_IN_A_RECORD:
            if self._middle or (self._packs and len(self._oldest) >= _MAX_UNPACKED_ROWS):
                self._middle.append(Packed(newest))
            else:
                self._oldest += newest
            newest.clear()

    def pop(self) -> Entry:
        oldest = self._oldest
        entry = oldest.popleft()[1:]
        if not oldest:
            if self._middle:
                oldest += self._middle.popleft().unpack()
            else:
                oldest += self._newest
                self._newest.clear()
        self.due = oldest[0][0] if oldest else NEVER
        return entry

    def _timed(self) -> Iterator[_Timed]:
        return chain(self._oldest, chain.from_iterable(map(Packed.unpack, self._middle)), self._newest)

    def entries(self) -> Iterator[Entry]:
        return (each[1:] for each in self._timed())

    def places(self) -> list[Place]:
        """Of one that tumbles, each row has the time at which its period began."""
        return [Place(deadline - self._size, number, row) for deadline, number, row in self._timed()]

    @property
    def held(self) -> int:
        return len(self._oldest) + len(self._middle) * ITEMS_IN_A_RECORD + len(self._newest)

    def dump(self) -> Records:
        return chain(dump_some(self._oldest), self._middle, dump_all(self._newest))

    def load(self, records: Records) -> None:
        for timed in load_all(records):
            self._append(timed)


class _CountWindow(Window):
    def __init__(self, plan: WindowPlan) -> None:
        self._size, self._tumbles = plan.keep.size, plan.keep.tumbles
        self._partition_of = plan.partition_of
        self._partitions: dict[Key, list[Entry | None] | deque[Entry | None]] = {}
        self._held = 0

    def put(self, time: int, row: Row, entry: Entry | None) -> Sequence[Entry]:
        return self._append(self._partition_of(row), entry)

    def _append(self, key: Key, entry: Entry | None) -> Sequence[Entry]:
        if entry is None and self._size == 1:  # an empty place would only take room
            pushed_out = [each for each in self._partitions.pop(key, ()) if each]
            self._held -= len(pushed_out)
            return pushed_out
        places = self._partitions.get(key)
        if places is None:
            places = self._partitions[key] = []
        elif len(places) == self._size:
            if self._tumbles:
                self._partitions[key] = [entry]
                self._held += 1 - len(places)
                return [each for each in places if each]
            oldest = places[0]
            del places[0]
            places.append(entry)
            return (oldest,) if oldest else ()
        elif len(places) == _MAX_LIST_ROWS:
            places = self._partitions[key] = deque(places)
        places.append(entry)
        self._held += 1
        return ()

    def entries(self) -> Iterator[Entry]:
        return (entry for places in self._partitions.values() for entry in places if entry)

    def places(self) -> list[Place]:
        return [
            Place(0, *entry) if entry else Place(0, 0, None, key)
            for key, places in self._partitions.items()
            for entry in places
        ]

    def _reserve(self, partition: Key) -> None:
        self._append(partition, None)

    @property
    def held(self) -> int:
        return self._held

    def dump(self) -> Records:
        return dump_all((key, entry) for key, places in self._partitions.items() for entry in places)

    def load(self, records: Records) -> None:
        for key, entry in load_all(records):
            self._append(key, entry)
