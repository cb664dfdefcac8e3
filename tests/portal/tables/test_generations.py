"""A table's replicas run in this process, while its columns, key and partitions change."""

import asyncio
import json
from contextlib import asynccontextmanager, contextmanager

import pytest

from cep.columns import Rows
from cep.row_batches import rows_of
from portal.core.db.connections import blocking_redis, in_thread, shared_redis
from portal.runtime import leases
from portal.runtime.component import Context, Progress, Report
from portal.streams.log.guard import ColumnGuard
from portal.streams.log.keys import stream_log
from portal.streams.log.writer import StreamWriter
from portal.tables.models import all_tables
from portal.tables.replication.loader import load_table
from portal.tables.replication.replica import Replica
from portal.tables.rows.writes import append_writes
from tests.support.configuration import apply
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True, serialized_rollback=True)

COLUMNS = {"id": "long", "side": "string", "qty": "long"}


@pytest.fixture(autouse=True)
async def _redis(redis_server, settings, monkeypatch):
    settings.REDIS_URL = redis_server.url
    monkeypatch.setattr(leases, "LEASE_MS", 600_000)
    blocking_redis.cache_clear()
    yield
    blocking_redis.cache_clear()
    await shared_redis().aclose()


async def define(**settings):
    table = {"name": "T", "columns": COLUMNS, "key": ["id"], "replicas": 1, "from": "S"} | settings
    await in_thread(apply, json.dumps({"streams": [{"name": "S", "columns": COLUMNS}], "tables": [table]}))
    return await in_thread(all_tables().get)


@asynccontextmanager
async def replicas(table):
    released = []

    @contextmanager
    def holding(fence):
        try:
            yield
        finally:
            released.append(fence.key)

    def context(partition):
        progress = Progress(Report(), lambda: None)
        return Context(
            "T", shared_redis(), None, progress, 0, ("",), part=f"{partition}/0", worker="w", holding=holding
        )

    tasks = [asyncio.create_task(Replica(table, context(each)).run()) for each in range(table.partitions)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        for key in released:
            await shared_redis().hdel(key, "expires")
        assert all(isinstance(each, asyncio.CancelledError) for each in ends), ends


async def comes_to(table, expected):
    async def is_equal():
        return sorted(row for some in (await load_table(table)).batches() for row in some) == sorted(expected)

    await eventually(is_equal)


async def feed(table, rows):
    await StreamWriter(table.source).write(Rows([1] * len(rows), rows))


async def test_rows_outlive_every_change_with_and_without_workers(monkeypatch):
    holds, is_current = [], ColumnGuard._is_current
    monkeypatch.setattr(ColumnGuard, "_is_current", lambda guard: is_current(guard) or holds.append(guard))
    rows = [(n, "buy", n) for n in range(40)]
    table = await define(partitions=2)
    async with replicas(table):
        await feed(table, rows[:10])
        await append_writes(table, rows[10:20])
        await comes_to(table, rows[:20])
    # What is written while no worker runs is still judged by the key of its time.
    await feed(table, rows[20:30])
    await append_writes(table, [(0, "sell", 0), rows[0], *rows[30:]])
    await append_writes(table, [(39, None, None)], deletes=True)
    await define(
        partitions=3, columns={"id": "long", "way": "string", "qty": "long"}, renamed={"way": "side"}
    )
    wider = {"columns": {"qty": "long", "id": "long", "way": "string"}, "sources": {"way": "side"}}
    table = await define(key=["id", "way"], **wider)
    await append_writes(table, [(7, 1, "sell")])
    expected = [(qty, id, side) for id, side, qty in rows[:39]] + [(7, 1, "sell")]
    async with replicas(table):
        await comes_to(table, expected)
        # A leader that has yet to hear of a change leaves alone what is written after it.
        table = await define(key=["id", "way", "qty"], partitions=2, **wider)
        await append_writes(table, [(8, 1, "sell")])
    async with replicas(table):
        await comes_to(table, [*expected, (8, 1, "sell")])
        # Nor does it take a row that has a column which it lacks.
        table = await define(
            key=["id", "way", "qty"], partitions=2, **wider | {"columns": wider["columns"] | {"px": "float"}}
        )
        holds.clear()
        await append_writes(table, [(8, 1, "sell", 1.5)])
        await eventually(lambda: holds)
    async with replicas(table):
        await comes_to(table, [*((*each, None) for each in expected), (8, 1, "sell", 1.5)])
    # Whoever follows its changes has seen each row come once.
    entries = [each async for each in stream_log(table.deltas).forward(1, 2**40)]
    changes = [row[0] for each in entries for row in rows_of(each, table.layout.stored_deltas).rows]
    assert (changes.count("insert"), changes.count("update"), changes.count("delete")) == (42, 3, 1)
    assert len(await shared_redis().keys("busboard:snapshot:table:*")) == 2
