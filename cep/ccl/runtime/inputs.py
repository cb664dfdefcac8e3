"""The rows of one stream that wait for their turn, in order of time and then of arrival."""

from bisect import bisect_left, bisect_right
from itertools import islice

from cep.ccl.runtime.contents import EARLIEST, Waiting
from cep.ccl.runtime.snapshots import Records, dump_all, load_all
from cep.ccl.runtime.stages import NEVER
from cep.columns import Row, Rows

# Moving a waiting row aside in memory costs about this much less than sorting it anew.
_SORTING_COST = 200


class Input:
    def __init__(self, name: str) -> None:
        self.name = name
        self.watermark_us = EARLIEST
        self.due = NEVER  # the time of the first row
        self._times: list[int] = []
        self._rows: list[Row] = []
        self._front = 0  # the rows before it have been taken

    def __len__(self) -> int:
        return len(self._times) - self._front

    def push(self, batch: Rows, watermark_us: int) -> None:
        times, rows = batch
        if len(times) != len(rows):
            raise ValueError(f"{self.name}: {len(rows)} rows came with {len(times)} times")
        if times:
            ordered = sorted(times)
            if ordered[0] < self.watermark_us:
                raise ValueError(
                    f"{self.name}: a row at {ordered[0]} follows the watermark {self.watermark_us}"
                )
            self._merge(times, rows, bisect_right(self._times, ordered[0], self._front), ordered == times)
            self.due = self._times[self._front]
        self.watermark_us = max(self.watermark_us, watermark_us)

    def _merge(self, times: list[int], rows: list[Row], first: int, is_ordered: bool) -> None:
        overtaken = len(self._times) - first
        if is_ordered and not overtaken:
            self._times += times
            self._rows += rows
        elif overtaken and len(times) < min(overtaken, _SORTING_COST):
            for time, row in zip(times, rows, strict=True):
                place = bisect_right(self._times, time, first)
                self._times.insert(place, time)
                self._rows.insert(place, row)
        else:
            times, rows = self._times[first:] + times, self._rows[first:] + rows
            order = sorted(range(len(times)), key=times.__getitem__)
            self._times[first:] = map(times.__getitem__, order)
            self._rows[first:] = map(rows.__getitem__, order)

    def before(self, time: int, most: int) -> tuple[list[int], list[Row]]:
        front = self._front
        end = bisect_left(self._times, time, front, min(front + most, len(self._times)))
        return self._times[front:end], self._rows[front:end]

    def count_from(self, time: int) -> int:
        return len(self._times) - bisect_left(self._times, time, self._front)

    def drop(self, count: int) -> None:
        self._front += count
        if 2 * self._front >= len(self._times):
            del self._times[: self._front], self._rows[: self._front]
            self._front = 0
        self.due = self._times[self._front] if self._times else NEVER

    @property
    def waiting(self) -> Waiting:
        timed = islice(zip(self._times, self._rows, strict=True), self._front, None)
        return Waiting(list(timed), self.watermark_us)

    def dump(self) -> Records:
        yield self.watermark_us
        yield from dump_all(islice(zip(self._times, self._rows, strict=True), self._front, None))

    def load(self, records: Records) -> None:
        self.watermark_us = next(records)
        for time, row in load_all(records):
            self._times.append(time)
            self._rows.append(row)
        self.drop(0)
