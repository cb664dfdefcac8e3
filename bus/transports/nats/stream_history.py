"""A JetStream stream, read as a log is read.

The server can only be asked for the first message at or after a sequence number. That skips deleted
messages going forward; going backward, the far side of a hole is found by bisection.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from itertools import groupby

from bus.limits import MIB
from bus.log import Entry, Extent
from bus.log.messages import message_batches
from bus.times import from_datetime
from bus.transports.base import Options
from bus.transports.capabilities import StreamEnd, StreamSummary
from bus.transports.nats.jetstream import JetStream, Stored, StreamInfo

_WINDOW_MESSAGES = 64
_WINDOW_BYTES = 2 * MIB


class JetStreamStore:
    def __init__(self, options: Options) -> None:
        self._jetstream = JetStream(options)

    async def summaries(self) -> list[StreamSummary]:
        return list(map(_summary, await self._jetstream.streams()))

    def history(self, name: str) -> "StreamHistory":
        return StreamHistory(self._jetstream, name)


def _summary(info: StreamInfo) -> StreamSummary:
    config, state = info.config, info.state
    first, last = (
        StreamEnd(sequence, from_datetime(time)) if state.messages else None
        for sequence, time in ((state.first_seq, state.first_ts), (state.last_seq, state.last_ts))
    )
    return StreamSummary(
        config.name, config.subjects, config.retention, state.messages, state.bytes, first, last
    )


class StreamHistory:
    """Made for one request: the extent is read once."""

    def __init__(self, jetstream: JetStream, name: str) -> None:
        self._jetstream = jetstream
        self._name = name
        self._extent: Extent | None = None

    async def extent(self) -> Extent:
        if self._extent is None:
            info = await self._jetstream.stream(self._name)
            state, end = info.state, info.state.last_seq + 1
            # A stream that is deleted and made again counts from 1, so ids carry the time it was made.
            generation = from_datetime(info.created) // 1000
            first, oldest_us = (
                (state.first_seq, from_datetime(state.first_ts)) if state.messages else (end, 0)
            )
            self._extent = Extent(0, generation, 1, first, end, state.bytes, oldest_us)
        return self._extent

    async def entry_at(self, sequence: int) -> Entry | None:
        found = await self._first_in(sequence, sequence + 1)
        return next(_entries([found])) if found else None

    async def start_of_time(self, time_us: int) -> int:
        """The sequence number of the first message stored at `time_us` or later."""
        extent = await self.extent()
        low, high, earliest = extent.first, extent.end, extent.end
        while low < high:
            middle = (low + high) // 2
            found = await self._first_in(middle, high)
            if found and found.message.time_us < time_us:
                low = found.sequence + 1
            else:
                high, earliest = middle, found.sequence if found else earliest
        return earliest

    async def forward(self, start: int, end: int) -> AsyncGenerator[Entry]:
        width = 1
        while start < end and (found := await self._window(start, min(start + width, end), end)):
            for entry in _entries(found):
                yield entry
            start, width = found[-1].sequence + 1, _next_width(found)

    async def backward(self, start: int, end: int) -> AsyncIterator[Entry]:
        width, hole = 1, 1
        while start < end:
            low = max(end - width, start)
            found = await self._window(low, end, end)
            if not found:
                if (last := await self._last_in(start, low, hole)) is None:
                    return
                found, hole, low = [last], end - last.sequence, last.sequence
            for entry in reversed(list(_entries(found))):
                yield entry
            end, width = low, _next_width(found)

    async def _first_in(self, start: int, end: int) -> Stored | None:
        found = await self._jetstream.next_message(self._name, start)
        return found if found and found.sequence < end else None

    async def _window(self, low: int, high: int, end: int) -> list[Stored]:
        """Every message from `low` up to `high`, and perhaps the next one before `end`."""
        answers = await asyncio.gather(*(self._first_in(sequence, end) for sequence in range(low, high)))
        distinct = {found.sequence: found for found in answers if found}
        return [distinct[sequence] for sequence in sorted(distinct)]

    async def _last_in(self, start: int, end: int, step: int) -> Stored | None:
        """`step` is a guess at how far back it is."""
        last = None
        while last is None:
            if end <= start:
                return None
            low = max(end - step, start)
            if (last := await self._first_in(low, end)) is None:
                end, step = low, step * 2
        # In a sparse stream the first one found is often the last, so that is tried before halving.
        probe = last.sequence + 1
        while last.sequence + 1 < end:
            if later := await self._first_in(probe, end):
                last = later
            else:
                end = probe
            probe = (last.sequence + 1 + end) // 2
        return last


def _next_width(found: Sequence[Stored]) -> int:
    """Grows while the stream is dense and its messages are small."""
    largest = max(len(stored.message.payload) for stored in found)
    return max(min(2 * len(found), _WINDOW_MESSAGES, _WINDOW_BYTES // (largest + 1)), 1)


def _entries(found: Sequence[Stored]) -> Iterator[Entry]:
    """An entry numbers its messages consecutively, so each hole begins a new one."""
    for _, pairs in groupby(enumerate(found), lambda pair: pair[1].sequence - pair[0]):
        run = [stored for _, stored in pairs]
        first = run[0].sequence
        for batch in message_batches([stored.message for stored in run]):
            yield Entry(b"%d-0" % (first + batch.size - 1), first, batch)
            first += batch.size
