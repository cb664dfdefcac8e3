"""Looking back through a bus's log."""

import time
from dataclasses import dataclass, field

from bus.log import Entry, Extent, Log, Position, PositionError
from bus.log.messages import messages_of
from bus.times import TimeError, format_time, parse_time
from portal.errors import ParameterError
from portal.traffic.access import BusReader
from portal.traffic.pacing import Select, select_in_slices
from portal.traffic.rows import (
    Logged,
    LoggedMark,
    compile_columns,
    filter_spec,
    logged_mark,
    mark_rows,
    message_row,
)
from portal.traffic.schemas import MessageList, RangeParams, SearchParams

_FOR_EVER_US = 2**62


@dataclass
class Search:
    """Finds the newest `limit` matches among the sequence numbers from `start` up to `end`."""

    log: Log
    extent: Extent
    select: Select
    start: int
    end: int
    limit: int
    since_us: int = 0
    until_us: int = _FOR_EVER_US
    # Bytes that a batch must hold to be worth decoding.
    needle: bytes = b""
    # Go on to `start` for the sake of `matched`, though no more is kept.
    count_all: bool = False

    found: list[Logged] = field(default_factory=list)
    marks: list[LoggedMark] = field(default_factory=list)
    matched: int = 0
    scanned: int = 0
    reached_us: int = 0

    async def run(self, seconds: float) -> None:
        """Afterwards `end` is where the search stopped."""
        deadline = time.monotonic() + seconds
        async for entry in self.log.backward(self.start, self.end):
            if entry.batch.size == 0:
                if (mark := logged_mark(entry)) and self.since_us <= mark.mark.time_us <= self.until_us:
                    self.marks.append(mark)
                continue
            await self._scan(entry)
            is_full = len(self.found) >= self.limit and not self.count_all
            if is_full or (time.monotonic() > deadline and self.end > self.start):
                return
        self.end = self.start

    async def _scan(self, entry: Entry) -> None:
        low, high = max(entry.first, self.start), min(entry.end, self.end)
        stopped_at = low
        self.reached_us = entry.batch.watermark_us
        if low < high and self.needle in entry.batch.data:
            messages = messages_of(entry)[low - entry.first : high - entry.first]
            indexes = await select_in_slices(self.select, messages)
            if self.since_us or self.until_us != _FOR_EVER_US:
                indexes = [
                    index for index in indexes if self.since_us <= messages[index].time_us <= self.until_us
                ]
            self.matched += len(indexes)
            kept = indexes[::-1][: self.limit - len(self.found)]
            self.found += [Logged(self.extent.position(low + index), messages[index]) for index in kept]
            if len(kept) < len(indexes) and not self.count_all:
                stopped_at = low + kept[-1]
            self.reached_us = messages[stopped_at - low].time_us
        self.scanned += max(high - stopped_at, 0)
        self.end = stopped_at

    @property
    def is_finished(self) -> bool:
        return self.end <= self.start


def sequence_of(part: str, token: str, extent: Extent) -> int:
    """Where a client's cursor points. After Redis has lost data, an old one points at the start."""
    try:
        position = Position.parse(token)
    except PositionError as error:
        raise ParameterError(part, f"{part}: {error}") from None
    is_current = position.generation in (0, extent.generation)
    return min(position.sequence, extent.end) if is_current else extent.generation_start


def _time(part: str, text: str) -> int:
    try:
        # An unescaped + in an address arrives as a space.
        return parse_time(text[:16] + text[16:].strip().replace(" ", "+"))
    except TimeError as error:
        raise ParameterError(part, f"{part}: {error}", 0, len(text)) from None


async def range_search(reader: BusReader, params: RangeParams, select: Select, limit: int) -> Search:
    extent = await reader.log.extent()
    search = Search(reader.log, extent, select, extent.first, extent.end, limit)
    if params.since:
        search.since_us = _time("since", params.since)
        search.start = await reader.log.start_of_time(search.since_us)
    if params.until:
        search.until_us = _time("until", params.until)
        if search.until_us < search.since_us:
            raise ParameterError("until", f"until is {params.until}, which is before since; swap them")
        straddling = await reader.log.entry_at(await reader.log.start_of_time(search.until_us + 1))
        search.end = straddling.end if straddling else extent.end
    return search


async def list_messages(reader: BusReader, params: SearchParams) -> MessageList:
    message_filter, columns = await reader.filter(filter_spec(params)), await compile_columns(params.columns)
    search = await range_search(reader, params, message_filter.select, params.limit)
    if params.cursor:
        search.end = min(search.end, sequence_of("cursor", params.cursor, search.extent))
    if params.stop:
        search.start = max(search.start, sequence_of("stop", params.stop, search.extent))
    await search.run(params.budget_ms / 1000)
    return MessageList(
        items=[message_row(logged, columns) for logged in search.found],
        marks=mark_rows(search.marks, search.found),
        next=None if search.is_finished else search.extent.position(search.end).token(),
        scanned=search.scanned,
        not_decoded=message_filter.not_decoded,
        reached=format_time(search.reached_us) if search.reached_us else None,
    )
