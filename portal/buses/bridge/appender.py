"""Appending to a bus's log, and keeping up the folds over it: the subjects' statistics and the traffic metric."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, TypeVar

from bus.backoff import Backoff
from bus.log import FencedError, LogWriter
from bus.log.messages import Mark, PackedBatch, mark_batch, message_batches, packed_batches
from bus.message import Message
from bus.redis.client import REDIS_FAILURES
from portal.buses.births import StoredBirths
from portal.buses.bridge.intake import Intake, writer_name
from portal.buses.bridge.retained import as_checkpoint
from portal.buses.bridge.statistics import StatisticsWriter
from portal.buses.bridge.traffic.counter import Counted, TrafficCounter
from portal.buses.logs import bus_log, deliveries_log
from portal.core.db.sql import chunks
from portal.runtime.component import Context

T = TypeVar("T")

# Redis serves nobody else while it runs one append.
_BATCHES_PER_APPEND = 8


class Appender:
    def __init__(
        self, intake: Intake, context: Context, counted: Counted, on_redis_back: Callable[[], None]
    ) -> None:
        bus, name = intake.bus, intake.writer_name
        self._intake, self._progress, self._on_redis_back = intake, context.progress, on_redis_back
        self._is_split = bus.partitions > 1
        self.log = bus_log(bus.name)
        self._writer = LogWriter(self.log, name, context.fence)
        self._consumer_traffic = LogWriter(deliveries_log(bus.name), name, context.fence)
        self._births = StoredBirths(bus.name, context.redis, is_writer=True, hears_all=not self._is_split)
        self._traffic = TrafficCounter(bus, self.log, name, context, counted)
        self._statistics = StatisticsWriter(bus.name, bus.syntax, self.log, context.fence)
        self._snapshot_due, self._snapshotting = asyncio.Event(), asyncio.Lock()

    def companions(self) -> list[Coroutine[Any, Any, NoReturn]]:
        """The statistics have one writer, so the first of several partitions reads them all back from the log."""
        if not self._is_split:
            return [self._traffic.run(), self._keep_snapshotting()]
        return [self._traffic.run(), *([self._statistics.follow()] if self._intake.index == 0 else [])]

    async def recover_traffic(self) -> None:
        await self._traffic.recover()
        if self._intake.index == 0:
            await self._traffic.recover_all_but(list(map(writer_name, range(self._intake.bus.partitions))))

    async def recover_statistics(self) -> None:
        if not self._is_split:
            await self._statistics.recover()

    async def keep_to(self, generation: int) -> None:
        """From now on, it appends to no other generation of the log. 0 is for a log that has yet to begin."""
        self._writer.generation = generation or (await self._writer.append([])).generation

    async def finish(self) -> None:
        """There may be no next bridge to count the rest."""
        with suppress(FencedError, *REDIS_FAILURES):
            await self._traffic.finish()

    async def write(
        self,
        messages: list[Message],
        retained: Mapping[str, bytes],
        positions: Mapping[str, bytes] = {},
        marks: Sequence[Mark] = (),
    ) -> None:
        messages = await self.despite_redis(partial(self._births.noted, messages))
        batches = [*(PackedBatch(mark_batch(each)) for each in marks), *packed_batches(messages)]
        committed: dict[str, bytes] = {}
        # A session's state covers all that has been received, as positions do, so that goes in one step.
        session = self._intake.session.state()
        groups = [batches] if session or positions else list(chunks(batches, _BATCHES_PER_APPEND))
        for group in groups:
            checkpoint = b""
            if retained or session:
                subjects = retained.keys() & {subject for each in group for subject in each.subjects}
                committed |= {subject: retained[subject] for subject in subjects}
                checkpoint = as_checkpoint(committed, session)
            end = await self._append(group, checkpoint, positions)
            if self._statistics.is_overdue:
                await self._snapshot()
            if group is groups[-1]:
                self._count(group, end)
            else:  # while Redis takes the next
                asyncio.get_running_loop().call_soon(self._count, group, end)
        if self._statistics.is_overdue:
            await self._snapshot()

    async def commit(self, checkpoint: bytes = b"", records: Mapping[str, bytes] = {}) -> None:
        await self._append([], checkpoint, records)

    async def mark(self, *marks: Mark) -> None:
        packed = [PackedBatch(mark_batch(each)) for each in marks]
        self._count(packed, await self._append(packed))

    async def write_consumer_traffic(self, messages: Sequence[Message]) -> None:
        for group in chunks(list(message_batches(messages)), _BATCHES_PER_APPEND):
            await self.despite_redis(partial(self._consumer_traffic.append, group))

    async def _append(
        self, packed: Sequence[PackedBatch], checkpoint: bytes = b"", records: Mapping[str, bytes] = {}
    ) -> int:
        batches = [each.batch for each in packed]
        end = await self.despite_redis(partial(self._writer.append, batches, checkpoint, records=records))
        return end.sequence

    def _count(self, logged: Sequence[PackedBatch], end: int) -> None:
        if logged:
            self._traffic.add(logged, end)
        if not self._is_split and (count := sum(each.batch.size for each in logged)):
            end -= count
            for batch, messages, subjects, _ in logged:
                self._statistics.add(messages, end := end + batch.size, len(batch.data), subjects)
            if self._statistics.is_due:
                self._snapshot_due.set()

    async def _keep_snapshotting(self) -> NoReturn:
        while True:
            await self._snapshot_due.wait()
            await self._snapshot()

    async def _snapshot(self) -> None:
        async with self._snapshotting:
            if self._statistics.is_due:
                await self.despite_redis(self._statistics.store)
            self._snapshot_due.clear()

    async def despite_redis(self, write: Callable[[], Awaitable[T]]) -> T:
        """The connection keeps reading into its backlog meanwhile, so a restart of Redis loses nothing."""
        backoff, has_failed = Backoff(longest_seconds=1), False
        while True:
            try:
                result = await write()
            except REDIS_FAILURES as error:
                has_failed = True
                self._progress.set_state("degraded", f"Redis failed: {error}")
                await asyncio.sleep(backoff.next_seconds())
            else:
                if has_failed:
                    self._on_redis_back()
                return result
