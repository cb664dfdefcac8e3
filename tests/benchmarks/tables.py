"""A table's upserts beside plain Redis, its catching up, its memory and its failover."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bus.log import Log
from bus.redis.client import open_redis
from bus.times import now_us
from cep.columns import Column, ColumnType, Rows
from cep.row_batches import row_batches
from tests.benchmarks.harness import megabytes
from tests.support.areas.tables import ORDERS, start_table, whole
from tests.support.waiting import wait_for

BATCH, ROWS, KEYS, ROUNDS = 1000, 200_000, 100_000, 3
# Requests under way at once, for both sides.
SENDERS = 3


def batch_of(first, price=1.0, size=BATCH, keys=10**9):
    return [{"id": n % keys, "price": price + n, "status": "open"} for n in range(first, first + size)]


def upserts(bench):
    installation, name = bench.installation, start_table(bench.installation)

    def to_redis(rows):
        with bench.redis.pipeline(transaction=False) as pipeline:
            for key, text in rows:
                pipeline.hset("plain:rows", key, text)
                pipeline.xadd("plain:changes", {"row": text})
            pipeline.execute()

    def to_table(body):
        assert installation.api.put(f"/tables/{name}/rows", content=body).is_success

    def rate(send, batches, number=0):
        began = time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(send, batches))
        bench.wait_until(applied, number)
        return ROWS / (time.perf_counter() - began)

    def applied():
        """By the follower, and so by the leader. Their status records are up to a quarter of a second late."""
        keys = [f"busboard:lease:table:{name}/0/{each}" for each in range(2)]
        reports = [json.loads(bench.redis.hget(key, "report")) for key in keys]
        return next(each["details"]["number"] for each in reports if each["role"] == "follower")

    async def to_its_log(batches):
        """As a query or an adapter feeds it."""
        ((stream_id,),) = bench.sql("SELECT id FROM streams_stream WHERE name = ?", name)
        schema = tuple(Column(column, ColumnType(kind)) for column, kind in ORDERS["columns"].items())
        async with open_redis(installation.redis_url) as client:
            log = Log(client, f"stream:{stream_id}")
            for rows in batches:
                await log.append(
                    list(row_batches(schema, Rows([time_us := now_us()] * len(rows), rows), time_us))
                )

    rounds = []
    for turn in range(1, ROUNDS + 1):
        batches = [batch_of(first, turn / 10, keys=KEYS) for first in range(0, ROWS, BATCH)]
        plain = rate(to_redis, [[(row["id"], json.dumps(row)) for row in rows] for rows in batches])
        put = rate(to_table, list(map(json.dumps, batches)), (2 * turn - 1) * ROWS)
        typed = [[(row["id"], -row["price"], row["status"]) for row in rows] for rows in batches]
        rounds.append((plain, put, rate(asyncio.run, [to_its_log(typed)], 2 * turn * ROWS)))
    plain, ours, fed = map(median, zip(*rounds, strict=True))
    bench.show("Pipelining an HSET and an XADD for each row", plain, "rows/s")
    bench.show("Fed by a stream, until the leader and a follower have applied them", fed, "rows/s")
    bench.check("  ratio", fed / plain, at_least=3)
    bench.show("PUT, until the leader and a follower have applied them", ours, "rows/s")
    bench.check("  ratio", ours / plain, at_least=3)


def catch_up_and_fail_over(bench):
    installation = bench.installation
    name = start_table(installation, replicas=1)

    def put(rows):
        assert installation.api.put(f"/tables/{name}/rows", json=rows).is_success

    def set_replicas(count):
        installation.apply(tables=[ORDERS | {"name": name, "replicas": count}])

    set_replicas(2)
    follower = installation.worker(whole(installation, name)[1]["worker"])
    empty = megabytes(follower)
    for first in range(0, 1_000_000, 5000):
        put(batch_of(first, size=5000))
        if (count := first + 5000) in (100_000, 1_000_000):
            whole(installation, name, until=lambda replicas: replicas[1]["rows"] == count)
            bench.show(
                f"A follower's memory at {count:,} rows of three columns",
                (megabytes(follower) - empty) * 1e6 / count,
                "bytes a row",
            )
    set_replicas(1)
    whole(installation, name, 1, lambda replicas: replicas[0]["rows"] == 1_000_000)

    # Or the old follower, which has its copy still, would pass for the new one.
    lease = f"busboard:lease:table:{name}/0/1"
    wait_for(lambda: int(bench.redis.hget(lease, "expires") or 0) < time.time() * 1000)
    bench.redis.hdel(lease, "report")
    stopping = threading.Event()

    def write():
        while not stopping.wait(0.1):
            put(batch_of(0, time.time()))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        began = time.perf_counter()
        set_replicas(2)
        wait_for(
            lambda: (
                [(each["state"], each["rows"]) for each in installation.get(f"/tables/{name}")["replicas"]]
                == [("running", 1_000_000)] * 2
            ),
            120,
        )
        bench.check(
            "A follower catches up a million rows, while writes go on",
            time.perf_counter() - began,
            "s",
            at_most=10,
        )
    finally:
        stopping.set()
        writer.join()
    process = installation.worker(whole(installation, name)[0]["worker"])
    ((stream_id,),) = bench.sql("SELECT id FROM streams_stream WHERE name = ?", f"{name}Delta")
    logged, began = bench.logged(log := f"stream:{stream_id}"), time.time()
    process.kill()
    put(batch_of(0, -1.0, 1))
    bench.check(
        "From a killed leader to the next applied write",
        bench.wait_until_logged(log, logged + 1) - began,
        "s",
        at_most=1,
    )
