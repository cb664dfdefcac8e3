"""Leading a partition: applying what is written, answering followers, and taking snapshots.

A change is appended to the delta stream, under the lease, before the copy takes it. So the copy never holds
what the log does not, and a deposed leader can go on as a follower.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import msgspec

from bus.log import Entry, Fence, Gap, Position, Tail
from bus.log.messages import data_of
from cep.columns import Column, Row, Rows
from cep.metrics.conditions import compile_over_names
from cep.row_batches import rows_of
from cep.tables.copy import Copy
from cep.tables.patches import PATCHES, PATCHES_VERSION, Condition, decode_patches, resolve
from cep.tables.protocol import Bulk, ProtocolMessage
from cep.tables.server import Server
from portal.core.together import together
from portal.runtime.component import Context
from portal.streams.log.checkpoints import position_at
from portal.streams.log.gaps import report_gap
from portal.streams.log.keys import stream_log
from portal.streams.log.writer import ComponentWriter
from portal.streams.models import Stream
from portal.tables.models import Table
from portal.tables.replication.calls import taking_calls
from portal.tables.replication.outcomes import store_outcomes
from portal.tables.replication.storage import LeaderCheckpoint, PartitionStore
from portal.tables.rows.writes import deleted_rows

_HOLD_SECONDS = 0.2
_UPKEEP_SECONDS = 0.5


class Writes(NamedTuple):
    rows: list[Row]
    # Both by index of `rows`.
    deletions: list[int]
    patches: Mapping[int, Condition | None] = {}


class Leader:
    def __init__(self, table: Table, copy: Copy, position: Position, fence: Fence, context: Context) -> None:
        self.copy, self.position = copy, position
        self._table, self._fence, self._progress = table, fence, context.progress
        self._store = PartitionStore(table, copy.partition, fence)
        self._writer = ComponentWriter(table.deltas, self._store.name, replace(context, fence=fence))
        self._server = Server(copy, str(fence.epoch))
        self._writing, self._applied = asyncio.Lock(), asyncio.Condition()
        self._positions: dict[int, Position] = {}

    async def run(self, checkpoint: LeaderCheckpoint, on_ready: Callable[[], None]) -> None:
        table = self._table
        feeds: list[tuple[Stream, Callable[[Entry], Writes], int]] = [(table.writes, self._own_writes, 0)]
        if table.source:
            feeds.append((table.source, self._source_writes(table.source), table.started_us))
        for stream, _, started_us in feeds:
            log = stream_log(stream)
            self._positions[stream.pk] = checkpoint.positions.get(stream.pk) or await position_at(
                log, started_us
            )
            await log.redis.hset(log.holds_key, self._store.name, str(self._positions[stream.pk].sequence))
        await self._commit(Writes([], []), {})
        feeding = [self._feed(stream, read) for stream, read, _ in feeds]
        await together(*feeding, self._serve(on_ready), self._keep_snapshots())

    def _own_writes(self, entry: Entry) -> Writes:
        if entry.batch.format == PATCHES:
            rows, condition = decode_patches(
                data_of(entry, PATCHES_VERSION), self._table.writes.stored_schema
            )
            return Writes(rows, [], dict.fromkeys(range(len(rows)), condition))
        columns = self.copy.layout.stored_columns
        if deleted := deleted_rows(entry, columns):
            return Writes(deleted, list(range(len(deleted))))
        return Writes(rows_of(entry, columns).rows, [])

    def _source_writes(self, source: Stream) -> Callable[[Entry], Writes]:
        text, types = self._table.delete_when.strip(), dict(source.schema)
        condition = compile_over_names(text, types) if text else None
        names = [name for name in types if condition and name in condition.names]
        tested = tuple(Column(source.column_id(name), types[name]) for name in names)
        taken = tuple(
            Column(source.column_id(name) if name in types else "", kind)
            for name, kind in self.copy.layout.columns
        )

        def read(entry: Entry) -> Writes:
            rows = rows_of(entry, taken).rows
            values = rows_of(entry, tested).rows if tested else [()] * len(rows)
            holding = (
                (condition.holds(dict(zip(names, each, strict=True))) for each in values) if condition else ()
            )
            return Writes(rows, [index for index, holds in enumerate(holding) if holds])

        return read

    def _of_this_partition(self, writes: Writes) -> Writes:
        layout, partition = self.copy.layout, self.copy.partition
        keyless = set(layout.keyless(writes.rows))
        if keyless and partition == 0:
            self._progress.count_dropped(
                len(keyless), f"they have no value in the key, {', '.join(layout.key)}"
            )
        if layout.partitions == 1 and not keyless:
            return writes
        partitions, deletions = layout.partitions_of(writes.rows), set(writes.deletions)
        own = [index for index, each in enumerate(partitions) if each == partition and index not in keyless]
        return Writes(
            [writes.rows[each] for each in own],
            [at for at, each in enumerate(own) if each in deletions],
            {at: writes.patches[each] for at, each in enumerate(own) if each in writes.patches}
            if writes.patches
            else {},
        )

    async def _feed(self, stream: Stream, read: Callable[[Entry], Writes]) -> None:
        log, held_at = stream_log(stream), 0.0
        tail = Tail(log, held := self._positions[stream.pk])
        while True:
            writes = Writes([], [], patches := dict[int, Condition | None]())
            for item in await tail.read():
                if isinstance(item, Gap):
                    report_gap(item, f"stream {stream}", self._progress)
                elif item.batch.size:
                    more = self._of_this_partition(read(item))
                    writes.deletions.extend(len(writes.rows) + each for each in more.deletions)
                    patches.update({len(writes.rows) + at: each for at, each in more.patches.items()})
                    writes.rows.extend(more.rows)
            if tail.position != self._positions[stream.pk]:
                await self._commit(writes, {stream.pk: tail.position})
                self._progress.count_processed(len(writes.rows), lag_us=tail.lag_us)
            if held != tail.position and time.monotonic() > held_at + _HOLD_SECONDS:
                held, held_at = tail.position, time.monotonic()
                await log.redis.hset(log.holds_key, self._store.name, str(held.sequence))

    async def _commit(self, writes: Writes, moved: dict[int, Position]) -> None:
        async with self._writing:
            rows, deletions = writes.rows, writes.deletions
            if writes.patches:
                rows, deletions, outcomes = resolve(self.copy, *writes)
                await store_outcomes(self._table, self._fence.epoch, outcomes)
            staged = self.copy.stage(rows, deletions)
            checkpoint = LeaderCheckpoint(number=staged.number, positions=self._positions | moved)
            await self._writer.write(Rows([], staged.deltas), checkpoint.encode())
            self.copy.commit(staged)
            self._positions, self.position = checkpoint.positions, self._writer.end
        async with self._applied:
            self._applied.notify_all()

    async def _serve(self, on_ready: Callable[[], None]) -> None:
        async with taking_calls(self._store.log.redis, self._fence.key, self._fence.epoch) as calls:
            on_ready()
            while True:
                await self._answer(*await calls.next())

    async def _answer(self, reply_to: str, request: ProtocolMessage) -> None:
        if not (isinstance(request, Bulk) and request.image):
            writes = self._table.writes
            end = (await stream_log(writes).extent()).end
            async with self._applied:
                await self._applied.wait_for(lambda: self._positions[writes.pk].sequence >= end)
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
        while True:
            await self._pass_other_partitions()
            extent = await log.extent()
            unsaved_share = (extent.end - saved.sequence) / max(extent.end - extent.first, 1) if saved else 1
            is_lost = saved is None or saved.generation not in (0, extent.generation)
            if is_lost or (
                unsaved_share * extent.size_bytes > log.budget_bytes / 4 and saved != self.position
            ):
                await self._store.snapshot(copy, saved := self.position)
            self._server.expire(time.monotonic())
            await asyncio.sleep(_UPKEEP_SECONDS)
