"""Writing to a table. A write is in the table's own log before it is acknowledged, so no failover can lose it."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from bus.errors import BusboardError
from bus.log import Batch, Entry, Fence, FullError, LateError, NoRoomError
from bus.log.messages import BATCH_BYTES, data_of
from bus.times import now_us
from cep.columns import Row, Rows, Schema
from cep.row_batches import SCHEMA_VERSION, decode_rows, row_batches
from cep.tables.patches import PATCHES, PATCHES_VERSION, Condition, encode_patches
from portal.core.errors import UnavailableError
from portal.lineage.services import record_posted
from portal.streams.log.keys import stream_log
from portal.streams.log.rewinds import rewind
from portal.streams.origins import stream_holder
from portal.tables.models import Table
from portal.tables.replication.calls import Line

# Rows whose keys are to be deleted. Other readers of the stream pass over them.
_DELETIONS = "deletions"
# What follows it was written under the key and the partitions of the generation that it holds.
_GENERATION = "generation"
_FULL_SECONDS = 10
_APPLIED_SECONDS = 1


def deleted_rows(entry: Entry, columns: Schema) -> list[Row]:
    return (
        decode_rows(data_of(entry, SCHEMA_VERSION), columns).rows if entry.batch.format == _DELETIONS else []
    )


def generation_begun_by(entry: Entry) -> int:
    """0 for any other entry."""
    return int(entry.batch.data) if entry.batch.format == _GENERATION else 0


async def begin_generation(table: Table) -> None:
    """The log takes a writer's number once, so only the first call leaves a mark."""
    if number := table.generation:
        mark = Batch(_GENERATION, 1, 1, 0, b"%d" % number)
        await stream_log(table.writes).append([mark], writer=_GENERATION, first_number=number)


def check_writable(table: Table) -> None:
    if table.follow_bus:
        raise BusboardError(f"table {table} follows another installation; write to it there")
    if not table.enabled:
        raise BusboardError(f"table {table} is stopped; an admin can start it")


async def is_backfilling(table: Table) -> bool:
    for stream in (table.writes, table.deltas):
        if await rewind(stream) and await stream_log(stream).backfills():
            return True
    return False


async def _append(table: Table, batches_at: Callable[[int], list[Batch]], fence: Fence | None = None) -> int:
    """All or none. It waits a while for room, and for the end of a backfill, whose rows would undo it.

    Gives the sequence number that follows.
    """
    log, deadline = stream_log(table.writes), time.monotonic() + _FULL_SECONDS
    while await is_backfilling(table):
        if time.monotonic() > deadline:
            raise UnavailableError(f"table {table} is still taking the rows of the past; try again")
        await asyncio.sleep(0.1)
    time_us = now_us()
    while True:
        try:
            await begin_generation(table)
            return (await log.append(batches_at(time_us), earliest_us=time_us, fence=fence)).sequence
        except LateError as moved:
            time_us = max(moved.watermark_us, now_us())
        except FullError as error:
            if time.monotonic() > deadline:
                if isinstance(error, NoRoomError):
                    raise
                raise UnavailableError(f"table {table} is behind, and its log is full; try again") from None
            await asyncio.sleep(0.1)


async def append_writes(
    table: Table, rows: list[Row], *, deletes: bool = False, columns: Schema = (), fence: Fence | None = None
) -> int:
    def batches_at(time_us: int) -> list[Batch]:
        batches = row_batches(
            columns or table.layout.stored_columns, Rows([time_us] * len(rows), rows), time_us
        )
        return [each._replace(format=_DELETIONS) if deletes else each for each in batches]

    return await _append(table, batches_at, fence) if rows else 0


def _patch_batches(schema: Schema, rows: list[Row], condition: Condition | None) -> list[Batch]:
    data, half = encode_patches(schema, rows, condition), len(rows) // 2
    if len(data) <= 2 * BATCH_BYTES or not half:
        return [Batch(PATCHES, PATCHES_VERSION, len(rows), 0, data)]
    return _patch_batches(schema, rows[:half], None) + _patch_batches(schema, rows[half:], None)


async def append_patches(table: Table, rows: list[Row], condition: Condition | None = None) -> None:
    """The leader keeps the stored value wherever a row has OMITTED."""
    *batches, last = _patch_batches(table.writes.stored_schema, rows, condition)
    await _append(table, lambda time_us: [*batches, last._replace(watermark_us=time_us)])


async def until_applied(table: Table, partitions: Iterable[int], end: int = 0) -> None:
    """So that a query sees the write before whatever its sender does next. In a failover it does not wait."""
    with suppress(UnavailableError):
        for partition in partitions:
            await Line(table).check(partition, _APPLIED_SECONDS, end)


async def write_rows(table: Table, rows: Sequence[Row], *, deletes: bool = False) -> None:
    """They have been checked."""
    if not deletes:
        await record_posted(stream_holder(table.writes), table.layout.columns, rows)
    end = await append_writes(table, list(rows), deletes=deletes)
    await until_applied(table, set(table.layout.partitions_of(rows)), end)
