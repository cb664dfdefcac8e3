"""A whole table at one position of its delta stream, for whoever follows it from there."""

import asyncio
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from uuid import uuid4

from bus.log import Gap, Position, Tail
from cep.columns import Row
from cep.tables.copy import Copy
from cep.tables.follower import Follower
from portal.core.db.connections import in_thread
from portal.core.errors import UnavailableError
from portal.streams.log.keys import stream_log
from portal.streams.models import Stream
from portal.tables.models import Table, all_tables
from portal.tables.replication.calls import Line
from portal.tables.replication.deltas import deltas_of, partition_of

# Longer than a failover.
_PATIENCE_SECONDS = 8
ROWS_AT_ONCE = 5000


class Loaded(NamedTuple):
    copies: list[Copy]
    position: Position

    def batches(self) -> Iterator[list[Row]]:
        for copy in self.copies:
            rows = iter(copy.rows.values())
            while some := list(islice(rows, ROWS_AT_ONCE)):
                yield copy.decoded(some)


async def _until_current(table: Table, line: Line, partition: int) -> None:
    """A leader hears of new columns a moment after its readers."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if (await line.check(partition, _PATIENCE_SECONDS)).layout == table.layout:
            return
        await asyncio.sleep(0.05)


async def load_table(table: Table) -> Loaded:
    copies, positions = [], []
    line = Line(table)
    for partition in range(table.partitions):
        await _until_current(table, line, partition)
        follower = Follower(partition, table.pace, uuid4().hex)
        while follower.copy is None and (request := follower.request(0)):
            follower.on_reply(await line.insist(request, _PATIENCE_SECONDS), 0)
        if follower.copy is None or follower.copy.layout != table.layout:
            raise UnavailableError(f"table {table} is taking on its new columns; try again")
        copies.append(follower.copy)
        positions.append(Position.parse(follower.position))
    tail, end = Tail(stream_log(table.deltas), min(positions, key=_sequence)), max(map(_sequence, positions))
    while tail.position.sequence < end:
        for item in await tail.read():
            if isinstance(item, Gap):
                raise UnavailableError(f"table {table} changed faster than it could be read; try again")
            if (number := partition_of(item, table.layout)) is not None:
                copies[number].follow(deltas_of(item, table.layout))
    return Loaded(copies, tail.position)


def _sequence(position: Position) -> int:
    return position.sequence


async def load_table_of(stream: Stream) -> Loaded:
    return await load_table(await in_thread(all_tables().get, writes=stream))
