"""A query and a cube on two workers, against the same on one."""

import asyncio
import time
from functools import partial
from statistics import median

from bus.log import Log
from bus.redis.client import open_redis
from bus.times import now_us
from cep.columns import Column, ColumnType, Rows
from cep.row_batches import row_batches
from tests.benchmarks.metrics import COLUMNS, trades_xml
from tests.support.areas.streams import start, start_cube, wait_for_state
from tests.support.installation import unique
from tests.support.waiting import wait_for

ROWS, KEYS, BATCH, ROUNDS = 400_000, 10_000, 2000, 3
_SCHEMA = tuple(Column(name, ColumnType(kind)) for name, kind in COLUMNS.items())
_SELECT = (
    "SELECT service, COUNT(*) AS n, AVG(qty) AS qty, MAX(price) AS top FROM {} KEEP 1 HOUR GROUP BY service"
)


def _log_of(bench, stream):
    return f"stream:{bench.sql('SELECT id FROM streams_stream WHERE name = ?', stream)[0][0]}"


def _start_query(bench, stream, partitions):
    name = unique("Totals")
    ccl = f"INSERT INTO {name} {_SELECT.format(stream)}"
    query = {"name": name, "ccl": ccl, "partitions": partitions}
    start(bench.installation, queries=[query])
    return (
        "query",
        name,
        partial(bench.logged, _log_of(bench, name)),
        {"queries": [query | {"enabled": False}]},
    )


def _start_cube(bench, stream, partitions):
    name = unique("Trades")
    start_cube(bench.installation, trades_xml(name), partitions=partitions, **{"from": stream})
    shares = """SELECT checkpoint ->> 'facts' FROM metrics_cubeshare
        WHERE schema = (SELECT id FROM metrics_schema WHERE name = ?)"""
    stopped = {"schema": trades_xml(name), "from": stream, "partitions": partitions, "enabled": False}

    def taken():
        return min(bench.cube_facts(name), *(n for (n,) in bench.sql(shares, name)), ROWS)

    return "cube", name, taken, {"metrics": [stopped]}


def _cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def _rate_and_cpu(bench, start_reader, partitions):
    """The CPU time is that of all workers and of Redis, for each row."""
    installation, stream = bench.installation, unique("S")
    start(installation, streams=[{"name": stream, "columns": COLUMNS}])
    kind, name, taken, stop = start_reader(bench, stream, partitions)
    wait_for(lambda: len({each["worker"] for each in installation.parts(kind, name)}) == partitions)
    rows = [(f"service-{n % KEYS}", n % 500, 100 + n % 997 / 100) for n in range(ROWS)]

    async def append():
        async with open_redis(installation.redis_url) as client:
            log = Log(client, _log_of(bench, stream))
            for first in range(0, ROWS, BATCH):
                batch = Rows([time_us := now_us()] * BATCH, rows[first : first + BATCH])
                await log.append(list(row_batches(_SCHEMA, batch, time_us)))

    workers = [installation.worker(each["name"]) for each in installation.get("/status")["workers"]]
    processes = [*workers, installation.child("redis")]
    began, cpu_seconds = time.perf_counter(), _cpu_seconds(processes)
    asyncio.run(append())
    bench.wait_until(taken, ROWS)
    measured = ROWS / (time.perf_counter() - began), (_cpu_seconds(processes) - cpu_seconds) / ROWS
    # Its snapshots would count against the next round.
    installation.apply(**stop)
    wait_for_state(installation, kind, name, "disabled")
    return measured


def two_beside_one(bench):
    for label, start_reader in (("A grouped sliding window", _start_query), ("A cube", _start_cube)):
        rounds = [
            [figure for count in (1, 2) for figure in _rate_and_cpu(bench, start_reader, count)]
            for _ in range(ROUNDS)
        ]
        whole, whole_cpu, split, split_cpu = map(median, zip(*rounds, strict=True))
        bench.show(f"{label} with {KEYS:,} keys, whole", whole, "rows/s")
        bench.show("  in two partitions", split, "rows/s")
        bench.check("  ratio", split / whole, at_least=1)
        bench.show("  CPU for a row, whole", whole_cpu * 1e6, "µs")
        bench.check("  in two partitions, to that", split_cpu / whole_cpu, at_most=1.2)
