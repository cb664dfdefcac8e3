"""What a partition keeps in Redis: its checkpoint, its snapshot, and who has led it."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from bus.log import Fence, Gap, Position, Tail
from bus.redis.client import KEY_PREFIX
from cep.columns import Row
from cep.row_batches import decode_rows
from cep.tables.copy import Copy, packed
from cep.tables.layout import Layout
from portal.core.db.connections import shared_redis
from portal.core.db.sql import chunks
from portal.runtime.component import Progress
from portal.streams.log.checkpoints import Checkpoint, QueryCheckpoint, decode_checkpoint
from portal.streams.log.keys import stream_log
from portal.streams.queries.snapshots import Snapshots
from portal.tables.models import Table
from portal.tables.replication.deltas import deltas_of

_FORMAT = "table 1"
_CHUNK_ROWS = 5000
_KEPT_TERMS = 200


class LeaderCheckpoint(Checkpoint):
    """Stored in the same step as the deltas that it covers."""

    number: int = 0
    # By stream id.
    positions: dict[int, Position] = {}
    # A later generation has taken its rows over.
    is_retired: bool = False


class Term(msgspec.Struct):
    """A line of the history of leadership."""

    partition: int
    worker: str
    epoch: int
    time_us: int
    number: int
    began: Literal["took over", "loaded", "started"]
    version: int = 1


def terms_key(table_id: int) -> str:
    return f"{KEY_PREFIX}table:{table_id}:terms"


def successor_key(table: Table, partition: int) -> str:
    """While it names a worker, the leader gives way to that one."""
    return f"{KEY_PREFIX}table:{table.pk}:successor:{partition}"


async def add_term(table: Table, term: Term) -> None:
    async with shared_redis().pipeline() as pipeline:
        pipeline.lpush(terms_key(table.pk), msgspec.json.encode(term))
        pipeline.ltrim(terms_key(table.pk), 0, _KEPT_TERMS - 1)
        await pipeline.execute()


async def read_terms(table: Table) -> list[Term]:
    stored: Any = await shared_redis().lrange(terms_key(table.pk), 0, -1)
    return [msgspec.json.decode(each, type=Term) for each in stored]


def _chunks(layout: Layout, rows: Sequence[bytes]) -> Iterator[bytes]:
    """Each is a batch of rows, and names its columns."""
    for some in chunks(rows, _CHUNK_ROWS):
        yield msgspec.msgpack.encode((layout.stored_columns, [], msgspec.Raw(packed(some))))


class PartitionStore:
    def __init__(self, table: Table, layout: Layout, partition: int, fence: Fence) -> None:
        self._table, self._layout, self._partition, self.fence = table, layout, partition, fence
        self.name, self.log = table.partition_name(partition, layout.generation), stream_log(table.deltas)
        self._snapshots = Snapshots(self.log.redis, self.name, fence, {table.deltas.pk: self.log})

    async def checkpoint(self) -> LeaderCheckpoint:
        return decode_checkpoint(await self.log.checkpoint(self.name), LeaderCheckpoint) or LeaderCheckpoint()

    async def snapshot(self, copy: Copy, position: Position) -> None:
        """Of the copy as it is now. The log is then kept from `position`."""
        head = QueryCheckpoint(
            fingerprint=_FORMAT, positions={self._table.deltas.pk: position}, results=copy.number
        )
        await self._snapshots.store(head, _chunks(copy.layout, list(copy.rows.values())))

    async def discard(self) -> None:
        await self._snapshots.discard()

    async def restore(self, number: int, progress: Progress | None = None) -> tuple[Copy, Position]:
        """From the snapshot and the log. `number` is that of the last change."""
        copy, position = await self._load()
        position, missing = await self.replay(copy, position)
        if (missing := missing + max(number - copy.number, 0)) and progress:
            progress.count_dropped(missing, "Redis has lost these changes, and no replica had them")
        copy.number = max(number, copy.number)
        return copy, position

    async def _load(self) -> tuple[Copy, Position]:
        copy = Copy(self._layout, self._partition)
        if not (snapshot := await self._snapshots.load(_FORMAT)):
            return copy, Position(0, 0, 1)
        head, stored = snapshot
        while stored:
            copy.load(decode_rows(stored.pop(), copy.layout.stored_columns).rows)
            await asyncio.sleep(0)
        copy.number = head.results
        return copy, head.positions[self._table.deltas.pk]

    async def replay(self, copy: Copy, position: Position) -> tuple[Position, int]:
        """Applies the log from `position` to its end. Gives that end, and how many changes were missing."""
        tail, end, missing = Tail(self.log, position), (await self.log.extent()).end, 0
        while True:
            items = await tail.read(wait_ms=None)
            for item in items:
                deltas: list[Row] = (
                    [] if isinstance(item, Gap) else deltas_of(item, copy.layout, self._partition)
                )
                missing += max(deltas[0][2] - copy.number - 1, 0) if deltas else 0
                copy.follow(deltas)
            if not items or (tail.position.sequence >= end and not isinstance(items[-1], Gap)):
                return tail.position, missing
