"""A stream's own component: it moves the stream's time on while no rows come, and reports its rate."""

import asyncio
from collections.abc import Sequence
from typing import Any

from bus.log import LogWriter, tick
from bus.times import now_us
from portal.runtime.component import Context
from portal.streams.checkpoints import stored_checkpoint
from portal.streams.logs import set_aside_log, statement_prefix, stream_log
from portal.streams.models import Adapter, Query, Stream
from portal.traffic.logs import bus_log

_TICK_SECONDS = 0.2
# A message is stamped by its bridge a moment before it reaches a log.
_IN_FLIGHT_US = 200_000


class Clock:
    def __init__(
        self, stream: Stream, adapters: Sequence[Adapter], queries: Sequence[Query], context: Context
    ) -> None:
        """`adapters` are the enabled ones that feed the stream; `queries` are all that read or write it."""
        self._stream = stream
        self._adapters = adapters
        self._context = context
        self._log = stream_log(stream)
        self._readers = tuple(
            statement_prefix(query) for query in queries if query.enabled and stream.name in query.reads
        )
        # A query's results carry its inputs' time, which may be any year's, and it passes that on itself.
        self._ticks = stream.time != "adapter" or not any(stream.name in query.writes for query in queries)

    async def run(self) -> None:
        progress, writer = self._context.progress, LogWriter(self._log, "clock", self._context.fence)
        progress.set_state("running")
        seen, idle_since_us = await self._log.extent(), now_us()
        while True:
            await self._release_stale_holds()
            # Read first: rows that are appended after this have later times.
            reached_us = await self._reached_us()
            extent = await self._log.extent()
            is_idle = (extent.generation, extent.end) == (seen.generation, seen.end)
            if not is_idle:
                progress.count_processed(max(extent.end - seen.end, 0))
                seen, idle_since_us = extent, now_us()
            if self._stream.time == "column":
                # Until it has had a row, nobody knows which year such a stream is in.
                reached_us = (
                    min(seen.watermark_us + reached_us - idle_since_us, reached_us)
                    if seen.watermark_us
                    else 0
                )
            if self._ticks and is_idle and reached_us > extent.watermark_us:
                await writer.append([tick(reached_us)])
            await self._count_set_aside()
            await asyncio.sleep(_TICK_SECONDS)

    async def _reached_us(self) -> int:
        """An adapter that is down or behind holds the time back, or its rows would be late when it returns."""
        reached_us = now_us()
        for adapter in self._adapters:
            source = await bus_log(adapter.bus.name).extent()
            checkpoint = await stored_checkpoint(adapter)
            if checkpoint is None:
                reached_us = min(reached_us, adapter.started_us)
            elif checkpoint.position.sequence < source.end:
                reached_us = min(reached_us, checkpoint.through_us)
        return reached_us - _IN_FLIGHT_US

    async def _release_stale_holds(self) -> None:
        """A query that was disabled, changed or deleted may not have had the chance to let go."""
        holders: Any = await self._context.redis.hkeys(self._log.holds_key)
        if stale := [name for name in holders if not name.decode().startswith(self._readers)]:
            await self._context.redis.hdel(self._log.holds_key, *stale)

    async def _count_set_aside(self) -> None:
        progress = self._context.progress
        count = (await set_aside_log(self._stream).extent()).end - 1
        if count > progress.report.dropped:
            progress.note_error("rows were set aside; the stream's page lists them with their reasons")
        progress.report.dropped = count
