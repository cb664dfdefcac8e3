"""Windows say which rows leave, and when."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cep.ccl.snapshots import Records, dump_all, load_all
from cep.ccl.stages import NEVER, Key, Stage, next_boundary
from cep.ccl.syntax import Keep
from cep.columns import Row

# A row with its number. Plain tuples of plain values are no work for the garbage collector.
Entry = tuple[int, Row]

# A deque takes 600 bytes, which is too much for each key of KEEP LAST PER.
_MAX_LIST_ROWS = 64


class Window(Stage):
    def put(self, time: int, row: Row, entry: Entry | None) -> Sequence[Entry]:
        """Returns what the row pushes out. A rejected row has no entry, but takes a place."""
        raise NotImplementedError

    def pop(self) -> Entry:
        """The entry that is due."""
        raise NotImplementedError

    def entries(self) -> Iterator[Entry]:
        raise NotImplementedError


class WindowPlan(NamedTuple):
    keep: Keep
    partition_of: Callable[[Row], Key]

    def start(self) -> Window:
        return _CountWindow(self) if self.keep.counts_rows else _TimeWindow(self.keep)


class _TimeWindow(Window):
    """Partitions make no difference to it."""

    def __init__(self, keep: Keep) -> None:
        self._size, self._tumbles = keep.size, keep.tumbles
        self._queue: deque[tuple[int, int, Row]] = deque()

    def put(self, time: int, row: Row, entry: Entry | None) -> Sequence[Entry]:
        if entry:
            deadline = next_boundary(time, self._size) if self._tumbles else time + self._size
            self._queue.append((deadline, entry[0], row))
            self.due = self._queue[0][0]
        return ()

    def pop(self) -> Entry:
        entry = self._queue.popleft()[1:]
        self.due = self._queue[0][0] if self._queue else NEVER
        return entry

    def entries(self) -> Iterator[Entry]:
        return (each[1:] for each in self._queue)

    @property
    def held(self) -> int:
        return len(self._queue)

    def dump(self) -> Records:
        return dump_all(self._queue)

    def load(self, records: Records) -> None:
        self._queue.extend(load_all(records))
        self.due = self._queue[0][0] if self._queue else NEVER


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

    @property
    def held(self) -> int:
        return self._held

    def dump(self) -> Records:
        return dump_all((key, entry) for key, places in self._partitions.items() for entry in places)

    def load(self, records: Records) -> None:
        for key, entry in load_all(records):
            self._append(key, entry)
