"""Leading a partition: applying what is written, answering followers, and taking snapshots.

A change is appended to the delta stream, under the lease, before the copy takes it. So the copy never holds
what the log does not, and a deposed leader can go on as a follower.
"""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import msgspec

from bus.log import BLOCK_MS, REST_MS, Entry, Fence, Position
from bus.redis.waiters import REST_SECONDS, Waiter
from bus.times import now_us
from cep.columns import Rows
from cep.tables.copy import Copy, StagedChanges
from cep.tables.patches import resolve
from cep.tables.protocol import Bulk, Check, ProtocolMessage
from cep.tables.server import Server
from portal.core.together import together
from portal.runtime.component import Context
from portal.streams.log.keys import stream_log
from portal.streams.log.tails import Hold, StreamTail
from portal.streams.log.writer import ComponentWriter
from portal.streams.models import Stream
from portal.tables.models import Table
from portal.tables.replication.calls import taking_calls
from portal.tables.replication.intake import Intake, Writes
from portal.tables.replication.outcomes import store_outcomes
from portal.tables.replication.storage import LeaderCheckpoint, PartitionStore

_HOLD_SECONDS = 0.2
_UPKEEP_SECONDS = 0.5
_BULK_ROWS, _AWAITED_US = 500, 50_000


class Leader:
    def __init__(self, table: Table, copy: Copy, position: Position, fence: Fence, context: Context) -> None:
        self.copy, self.position = copy, position
        self._table, self._fence, self._progress = table, fence, context.progress
        self._store = PartitionStore(table, copy.layout, copy.partition, fence)
        self._intake = Intake(table, copy.layout, copy.partition, context.progress)
        self._writer = ComponentWriter(
            table.deltas, self._store.name, replace(context, fence=fence), copy.layout.stored_deltas
        )
        self._server = Server(copy, str(fence.epoch))
        self._writing, self._applied = asyncio.Lock(), asyncio.Condition()
        self._positions: dict[int, Position] = {}
        # How far it has got in each stream whose past it is reading.
        self._pasts: dict[int, int] = {}

    async def run(self, checkpoint: LeaderCheckpoint, on_ready: Callable[[], None]) -> None:
        opened = await self._intake.open(checkpoint.positions, self._store.name)
        for pk, (position, hold) in opened.items():
            await hold.move(position)
            self._positions[pk] = position
        self._pasts = {pk: 0 for pk, position in self._positions.items() if position.partition}
        await self._writer.open()
        await self._commit(Writes([], []), {})
        feeds = (self._feed(each, opened[each.pk][1]) for each in self._intake.streams)
        await together(*feeds, self._serve(on_ready), self._keep_snapshots())

    async def retire(self, checkpoint: LeaderCheckpoint, ends: dict[int, Position]) -> None:
        """Instead of running: applies what comes before these positions, and lets no leader follow it."""
        self._positions = await self._intake.positions(checkpoint.positions)
        for stream in self._intake.streams:
            pending = self._intake.between(stream, self._positions[stream.pk], ends[stream.pk].sequence)
            async for writes, position in pending:
                await self._commit(writes, {stream.pk: position}, is_retired=True)
        await self._commit(Writes([], []), ends, is_retired=True)

    async def _feed(self, stream: Stream, hold: Hold) -> None:
        held, held_at, most_entries = self._positions[stream.pk], 0.0, None
        tail = StreamTail(stream_log(stream), held, *self._intake.streams)
        while True:
            is_settled = held == tail.position and not (tail.is_in_past or self._writer.is_backfilling)
            items = await tail.read(REST_MS if is_settled else BLOCK_MS, most_entries=most_entries)
            # Writers that are answered one by one prepare their next while the others' are applied.
            is_bulk = any(isinstance(each, Entry) and each.batch.size >= _BULK_ROWS for each in items)
            is_awaited = stream == self._table.writes and tail.lag_us < _AWAITED_US
            most_entries = 1 if is_bulk and is_awaited else None
            if stream == self._table.writes and self._intake.is_superseded(items):
                await asyncio.Event().wait()  # until this worker has heard of the change
            writes = self._intake.writes_in(stream, items)
            if tail.position != self._positions[stream.pk]:
                times = [each.batch.watermark_us for each in items if isinstance(each, Entry)]
                reached = {stream.pk: max(times, default=0) if tail.is_in_past else None}
                await self._commit(writes, {stream.pk: tail.position}, reached=reached)
                self._progress.count_processed(len(writes.rows), lag_us=tail.lag_us)
            if held != tail.position and time.monotonic() > held_at + _HOLD_SECONDS:
                held, held_at = tail.position, time.monotonic()
                await hold.move(held)

    async def _commit(
        self,
        writes: Writes,
        moved: dict[int, Position],
        *,
        is_retired: bool = False,
        reached: Mapping[int, int | None] = {},
    ) -> None:
        async with self._writing:
            rows, deletions = writes.rows, writes.deletions
            if writes.patches:
                rows, deletions, outcomes = resolve(self.copy, *writes[:3])
                await store_outcomes(self._table, self._fence.epoch, outcomes)
            staged = self.copy.stage(rows, deletions)
            checkpoint = LeaderCheckpoint(
                number=staged.number, positions=self._positions | moved, is_retired=is_retired
            )
            self._pasts = {pk: each for pk, each in {**self._pasts, **reached}.items() if each is not None}
            await self._append(staged, writes.times, checkpoint.encode())
            self.copy.commit(staged)
            self._positions, self.position = checkpoint.positions, self._writer.end
        async with self._applied:
            self._applied.notify_all()

    async def _append(self, staged: StagedChanges, times: Sequence[int], checkpoint: bytes) -> None:
        """A change that a backfilled row makes has that row's time, so that a query meets the table as it then was."""
        past, live, present_us = Rows([], []), Rows([], staged.deltas), now_us()
        if times:
            past, live = Rows([min(times[at], present_us) for at in staged.causes], staged.deltas), past
        if times or self._writer.is_backfilling:
            reached_us = min(self._pasts.values(), default=0)
            await self._writer.write_past(
                past, live, checkpoint, reached_us, is_over=not self._pasts, keeps_all=True
            )
        else:
            await self._writer.write(live, checkpoint)

    async def _serve(self, on_ready: Callable[[], None]) -> None:
        async with taking_calls(self._store.log.redis, self._fence.key, self._fence.epoch) as calls:
            on_ready()
            while True:
                await self._answer(*await calls.next())

    async def _answer(self, reply_to: str, request: ProtocolMessage) -> None:
        if not (isinstance(request, Bulk) and request.image):
            writes = self._table.writes
            end = (await stream_log(writes).extent()).end
            before = request.before if isinstance(request, Check) else 0
            end = min(before or end, end)
            async with self._applied:
                await self._applied.wait_for(
                    lambda: (own := self._positions[writes.pk]).partition or own.sequence >= end
                )
            if not before:
                await self._pass_other_partitions()
        reply = self._server.answer(request, self.position.token(), time.monotonic())
        await self._store.log.redis.publish(reply_to, msgspec.msgpack.encode(reply))

    async def _pass_other_partitions(self) -> None:
        """What they have added to the delta stream says nothing of this one."""
        if not self._writing.locked():
            async with self._writing:
                extent = await self._store.log.extent()
                self.position = extent.position(extent.end)

    async def _keep_snapshots(self) -> None:
        """The delta stream is kept from the last snapshot on, so one is due before that fills it."""
        log, copy = self._store.log, self.copy
        saved: Position | None = None
        waiter = Waiter(log.redis, [log.items_channel])
        while True:
            waiter.arm()
            await self._pass_other_partitions()
            extent = await log.extent()
            unsaved_share = (extent.end - saved.sequence) / max(extent.end - extent.first, 1) if saved else 1
            is_lost = saved is None or saved.generation not in (0, extent.generation)
            if is_lost or (unsaved_share * extent.size_bytes > log.replay_bytes and saved != self.position):
                await self._store.snapshot(copy, saved := self.position)
            self._server.expire(time.monotonic())
            await asyncio.sleep(_UPKEEP_SECONDS)
            await waiter.wait(REST_SECONDS)
