"""A stream's own component: it moves the stream's time on while no rows come, and reports its rate.

It rests until rows come or a reader asks for the time. It passes that request on to what its queries read.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Container
from typing import Any

from bus.log import LogWriter, tick
from bus.redis.waiters import REST_SECONDS, Waiter
from bus.times import SECOND_US, now_us
from portal.buses.logs import IN_FLIGHT_US, bus_log
from portal.runtime.component import Context
from portal.streams.log.checkpoints import QueryCheckpoint, decode_checkpoint, stored_checkpoint, writer_name
from portal.streams.log.guard import ColumnGuard
from portal.streams.log.keys import set_aside_log, statement_prefix, stream_log
from portal.streams.log.rewinds import rewind
from portal.streams.log.time_requests import CURRENT_US, TICK_SECONDS, request_time, time_channel
from portal.streams.models import Adapter, Stream
from portal.streams.queries.statements import shares_of
from portal.streams.topology import Topology

# After so many in a row with rows, it does not listen for more.
_BUSY_PASSES = 2
# A column's time is behind by at most this share of the stream's silence.
_REST_SHARE, _LONGEST_REST_SECONDS = 0.1, 30
# Another worker may have heard of a change a moment before this one.
_STALE_PASSES = 5
_TIDY_SECONDS = 1


class Clock:
    def __init__(self, stream: Stream, topology: Topology, context: Context) -> None:
        self._stream = stream
        self._context = context
        self._adapters = topology.feeding(stream)
        queries = topology.touching(stream)
        running = [each for query in queries if query.enabled for each in shares_of(query, topology.streams)]
        self._readers = {each.name for each in running if topology.is_among(stream, each.select.sources)}
        self._readers |= {name for stream_id, name in topology.other_readers if stream_id == stream.pk}
        self._statements = [each for each in running if each.select.target == stream.name]
        # A query's results carry its inputs' time, which may be any year's, and it passes that on itself.
        self._ticks = (
            stream.time != "adapter"
            or bool(self._adapters)
            or not any(stream.name in query.writes for query in queries)
        )
        # One that is stopped goes on with its backfill later, unless other writers would have to wait for that.
        writers = [each for each in queries if stream.name in each.writes]
        is_shared = len(writers) + len(self._adapters) > 1
        self._query_prefixes = tuple(
            statement_prefix(each) for each in writers if each.enabled or not is_shared
        )
        self._backfillers = {*map(writer_name, self._adapters), *(self._readers if stream.table_name else ())}
        self._has_backfills = bool(stream.past)
        # For each statement: its watermark, and when that was first seen.
        self._moved: dict[str, tuple[int, int]] = {}
        self._stale: dict[str, Counter[bytes]] = {}
        read = {name for each in self._statements for name in each.select.sources if name in topology.streams}
        self._upstream = [topology.streams[name].read_by_queries for name in read if stream.time != "server"]
        self._active_at, self._rested_us = time.monotonic(), 0
        self._tidy_at, self._is_tidy = 0.0, False
        # The writers that may hold its time back.
        self._entitled: Container[str] = ()

    async def run(self) -> None:
        self._log = log = stream_log(self._stream)
        self._sources = [stream_log(each) for each in self._upstream]
        self._writer = LogWriter(log, "clock", self._context.fence)
        channels = [log.items_channel, set_aside_log(self._stream).items_channel, time_channel(log)]
        waiter, passes, busy_passes = Waiter(log.redis, channels), 0, 0
        await rewind(self._stream)
        self._context.progress.set_state("running")
        self._seen, self._slowest_us = await log.extent(), now_us()
        while True:
            if busy_passes < _BUSY_PASSES:
                waiter.arm()
            is_idle = await self._pass()
            passes, busy_passes = passes + 1, 0 if is_idle else busy_passes + 1
            await asyncio.sleep(TICK_SECONDS)
            self._rested_us = 0
            if is_idle and passes > _STALE_PASSES and not (self._has_backfills or any(self._stale.values())):
                await self._rest(waiter)

    async def _rest(self, waiter: Waiter) -> None:
        """Where a column gives the time, that also decides which rows are late, so it moves on unasked."""
        began, seconds = time.monotonic(), math.inf
        if self._stream.time == "column" and self._seen.offered_us:
            is_keeping_up = self._slowest_us > now_us() - CURRENT_US
            seconds = min((began - self._active_at) * _REST_SHARE, _LONGEST_REST_SECONDS) * is_keeping_up
        if not self._is_tidy and (left := self._tidy_at - began) < seconds and not await waiter.wait(left):
            await self._tidy()
        while (
            not any(self._stale.values())
            and not await waiter.wait(min(began + seconds - time.monotonic(), REST_SECONDS))
            and seconds == math.inf
        ):
            # A hold that nobody needs could keep a full log from taking rows, which would have woken it.
            await self._release_stale(self._log.holds_key, self._readers.__contains__)
        self._rested_us = int(min(time.monotonic() - began, seconds) * SECOND_US)

    async def _pass(self) -> bool:
        """Returns whether no row has come since the last."""
        log, seen = self._log, self._seen
        # Read first: rows that are appended after this have later times.
        present_us = now_us()
        for source in self._sources:
            await request_time(source)
        adapters = {writer_name(each): await _reached_us(each, present_us) for each in self._adapters}
        reached = adapters | await self._statements_reached(present_us)
        is_held = await self._is_held_for_backfill()
        extent = await log.extent()
        is_idle = (extent.generation, extent.end) == (seen.generation, seen.end)
        if not is_idle:
            self._context.progress.count_processed(max(extent.end - seen.end, 0))
            self._active_at = time.monotonic()
        time_us, fronts = present_us - IN_FLIGHT_US, {}
        if self._stream.time == "adapter":
            fronts = {name: reached_us - IN_FLIGHT_US for name, reached_us in adapters.items()}
        elif self._stream.time == "column" and not is_held:
            # The rows may be of any year. Their time passes at the pace of the slowest writer's.
            slowest_us = min(reached.values(), default=present_us)
            step_us = min(max(slowest_us - self._slowest_us, 0), CURRENT_US + self._rested_us) * is_idle
            self._slowest_us = slowest_us
            time_us = min(extent.offered_us + step_us, time_us) if extent.offered_us else 0
            time_us = max(time_us, extent.offered_us)
            current = (name for name, reached_us in reached.items() if reached_us > present_us - CURRENT_US)
            fronts = dict.fromkeys(current if time_us else (), time_us)
        if fronts:
            await log.redis.hset(log.fronts_key, mapping=fronts)  # type: ignore[arg-type]
        if self._ticks and is_idle and not is_held and time_us > extent.watermark_us:
            await self._writer.append([tick(time_us)])
        self._seen, self._is_tidy = extent, False
        self._entitled = () if self._stream.time == "server" else reached
        if time.monotonic() >= self._tidy_at or any(self._stale.values()):
            await self._tidy()
        return is_idle

    async def _tidy(self) -> None:
        self._tidy_at, self._is_tidy = time.monotonic() + _TIDY_SECONDS, True
        await self._release_stale(self._log.holds_key, self._readers.__contains__)
        await self._release_stale(self._log.fronts_key, self._entitled.__contains__)
        await self._count_set_aside()

    async def _is_held_for_backfill(self) -> bool:
        if self._has_backfills:
            await self._release_stale(
                self._log.backfills_key,
                lambda name: name in self._backfillers or name.startswith(self._query_prefixes),
            )
            self._has_backfills = bool(await self._log.backfills())
        return self._has_backfills

    async def _statements_reached(self, present_us: int) -> dict[str, int]:
        """A statement is keeping up for as long as its watermark moves."""
        reached = {}
        for statement in self._statements:
            name = statement.name
            checkpoint = decode_checkpoint(await self._log.checkpoint(name), QueryCheckpoint)
            if checkpoint and checkpoint.watermark_us:
                if self._moved.get(name, (0, 0))[0] != checkpoint.watermark_us:
                    self._moved[name] = checkpoint.watermark_us, present_us
                reached[name] = self._moved[name][1]
            elif statement.partitions > 1 and not (checkpoint and checkpoint.failure):
                reached[name] = 0  # it has yet to begin, and its rows must not be late then
        return reached

    async def _release_stale(self, key: str, is_entitled: Callable[[str], bool]) -> None:
        """What was disabled, changed or deleted may not have had the chance to let go."""
        names: Any = await self._context.redis.hkeys(key)
        before = self._stale.get(key, Counter())
        self._stale[key] = Counter(
            {name: before[name] + 1 for name in names if not is_entitled(name.decode())}
        )
        if stale := [name for name, passes in self._stale[key].items() if passes >= _STALE_PASSES]:
            # They may be of a backfill that this worker has yet to hear of.
            await ColumnGuard(self._stream).hold()
            await self._context.redis.hdel(key, *stale)

    async def _count_set_aside(self) -> None:
        progress = self._context.progress
        count = (await set_aside_log(self._stream).extent()).end - 1
        if count > progress.report.dropped:
            progress.note_error("rows were rejected; the stream's page lists them with their reasons")
        progress.report.dropped = count


async def _reached_us(adapter: Adapter, present_us: int) -> int:
    """An adapter that is down or behind holds the time back, or its rows would be late when it returns."""
    if adapter.certified:  # it stamps its rows as it stores them
        return present_us
    checkpoint = await stored_checkpoint(adapter)
    if checkpoint is None:
        return min(present_us, adapter.started_us)
    # A message that its bridge logs late then takes this time in every stream, and so keeps its place among them.
    if await bus_log(adapter.bus.name).promise(present_us - IN_FLIGHT_US, checkpoint.position.sequence):
        return present_us
    return min(present_us, max(checkpoint.through_us, adapter.started_us))
