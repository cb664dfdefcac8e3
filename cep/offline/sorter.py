"""Puts any number of rows in order of time, in little memory."""

import heapq
import os
import pickle
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import itemgetter
from typing import BinaryIO

from cep.columns import Row

# Its time, its stream, and the row.
Event = tuple[int, str, Row]

SORTED_AT_ONCE = 20_000
_BLOCK_ROWS = 200

time_of = itemgetter(0)


class Sorter:
    """Keeps sorted runs in a scratch file, which must be private. Rows of one time keep their order.

    A piece that follows on from the last run lengthens it, so a sorted file is one run.
    """

    def __init__(self, scratch: BinaryIO) -> None:
        self._scratch = scratch
        self._runs: list[range] = []
        self._end_of_run_us = 0
        self.latest_us: int | None = None

    def add(self, events: Iterable[Event]) -> None:
        remaining, scratch = iter(events), self._scratch
        while piece := sorted(islice(remaining, SORTED_AT_ONCE), key=time_of):
            start = scratch.seek(0, os.SEEK_END)
            if self._runs and time_of(piece[0]) >= self._end_of_run_us:
                start = self._runs.pop().start
            for first in range(0, len(piece), _BLOCK_ROWS):
                pickle.dump(piece[first : first + _BLOCK_ROWS], scratch)
            self._runs.append(range(start, scratch.tell()))
            self._end_of_run_us = time_of(piece[-1])
            if self.latest_us is None or self._end_of_run_us > self.latest_us:
                self.latest_us = self._end_of_run_us

    def in_order(self) -> Iterator[Event]:
        return heapq.merge(*map(self._read, self._runs), key=time_of)

    def _read(self, run: range) -> Iterator[Event]:
        position = run.start
        while position < run.stop:
            self._scratch.seek(position)
            block: list[Event] = pickle.load(self._scratch)
            position = self._scratch.tell()
            yield from block
