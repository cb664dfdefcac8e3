"""Giving rows their hidden times. The outcome does not depend on how the rows are cut into batches."""

from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from typing import Literal, NamedTuple

from bus.limits import read_limit
from bus.times import SECOND_US, format_time, from_datetime
from cep.columns import Row, Rows

# A clock that is further ahead is wrong, and its rows would wait for too long.
MAX_FUTURE_US = read_limit("BUSBOARD_MAX_FUTURE_SECONDS", 300) * SECOND_US

TimeSource = Literal["adapter", "server", "column"]


class StampedRows(NamedTuple):
    rows: Rows
    watermark_us: int
    set_aside: list[tuple[Row, str]]


@dataclass(frozen=True)
class TimestampPolicy:
    source: TimeSource = "adapter"
    column_index: int = 0
    lateness_us: int = 0

    def stamp(self, rows: Rows, watermark_us: int, now_us: int, *, are_results: bool = False) -> StampedRows:
        """The rows come with the times of their arrival, unless they are a query's results."""
        if self.source == "column":
            return self._by_column(rows, watermark_us, now_us, are_results)
        offered = rows.times if self.source == "adapter" else [now_us] * len(rows.rows)
        if offered and offered[0] >= watermark_us and offered == sorted(offered):
            return StampedRows(Rows(offered, rows.rows), offered[-1], [])
        # Writers race, and clocks differ. Such a row is not lost: it takes the time that the stream has reached.
        times = list(accumulate(offered, max, initial=watermark_us))
        return StampedRows(Rows(times[1:], rows.rows), times[-1], [])

    def _by_column(self, rows: Rows, watermark_us: int, now_us: int, are_results: bool) -> StampedRows:
        kept, set_aside = Rows([], []), []
        index, lateness_us, latest_us = self.column_index, self.lateness_us, now_us + MAX_FUTURE_US
        for arrival_us, row in zip(*rows, strict=True):
            moment: datetime | None = row[index]
            if moment is None:
                set_aside.append((row, "its time column is NULL"))
            elif (time_us := from_datetime(moment)) < watermark_us:
                set_aside.append((row, f"late: the stream's time had reached {format_time(watermark_us)}"))
            elif time_us > latest_us:
                set_aside.append((row, f"more than {MAX_FUTURE_US // SECOND_US} s in the future"))
            else:
                kept.times.append(time_us)
                kept.rows.append(row)
                if time_us > arrival_us:
                    # A fast clock must not make the other sources late. A result may be of any year, though.
                    is_fast = not are_results or time_us - arrival_us <= MAX_FUTURE_US
                    time_us = arrival_us if is_fast else min(time_us, now_us)
                if time_us - lateness_us > watermark_us:
                    watermark_us = time_us - lateness_us
        return StampedRows(kept, watermark_us, set_aside)
