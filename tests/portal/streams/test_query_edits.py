"""Queries that are edited while they hold state. Their components run on the test's own loop."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from random import Random

import msgspec
import pytest
import yaml

from bus.times import SECOND_US, now_us, to_datetime
from cep.columns import Rows
from cep.row_batches import rows_of
from portal.configuration.plans import DRY_RUN, LossError
from portal.core.db.connections import in_thread, shared_redis
from portal.core.db.notices import CONFIGURATION_KEY
from portal.runtime import leases
from portal.runtime.component import Context, Progress, Report
from portal.streams.log.checkpoints import QueryCheckpoint, decode_checkpoint
from portal.streams.log.keys import snapshot_key, stream_log
from portal.streams.log.writer import StreamWriter
from portal.streams.models import Stream
from portal.streams.queries.runner import run_query
from portal.streams.queries.services import QUERIES
from portal.streams.queries.snapshots import read_heads
from portal.streams.queries.statements import shares_of
from portal.streams.topology import Topology
from tests.cep.ccl.driver import play
from tests.support.configuration import ADMIN, planned
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.django_db(transaction=True, serialized_rollback=True),
    pytest.mark.usefixtures("empty_redis"),
]

COLUMNS = {"at": "timestamp", "k": "string", "x": "long"}
COUNT = "INSERT INTO Out SELECT COUNT(*) AS n FROM A KEEP 1 HOUR"


def stream(columns=COLUMNS, name="A", **settings):
    return {"name": name, "columns": columns, "time_column": "at", "lateness_ms": 0} | settings


async def edit(ccl=None, streams=(), partitions=1, enabled=True, **terms):
    queries = [{"name": "q", "ccl": ccl, "partitions": partitions, "enabled": enabled}] if ccl else []
    text = yaml.safe_dump({"streams": list(streams), "queries": queries}, sort_keys=False)
    return await in_thread(planned, text, **terms)


async def post(*events, name="A"):
    """Each is its time in seconds, and then the values of the columns k and x, whatever x is called by now."""
    target = await in_thread(Stream.objects.get, name=name)
    values = [{"at": to_datetime(time * SECOND_US), "k": k, "x": x} for time, k, x in events]
    rows = [tuple(each.get(name.partition("\t")[0]) for name, _ in target.stored_schema) for each in values]
    await StreamWriter(target).write(Rows([now_us()] * len(rows), rows))


async def results(name="Out", *columns):
    target = await in_thread(Stream.objects.get, name=name)
    log, found = stream_log(target), []
    async for entry in log.forward(1, (await log.extent()).end):
        for time, row in zip(*rows_of(entry, target.stored_schema), strict=True):
            values = dict(zip(dict(target.columns), row, strict=True))
            found.append((time // SECOND_US, *(values[each] for each in columns or values)))
    return found


@asynccontextmanager
async def running(*, only=None):
    """Runs the query's partitions, and stops them as a crash does once they have read all that there is."""
    topology, redis, tasks = await in_thread(Topology), shared_redis(), []
    query = topology.queries["q"]
    for wanted in topology.partitions_of(query)[:only]:
        await redis.hdel(leases.lease_key(wanted.id), "expires")
        fence, report = (
            (await leases.claim(redis, wanted.id, "worker")).fence,
            Report(revision=wanted.revision),
        )
        context = Context("q", redis, fence, Progress(report, str), 0, part=wanted.part)
        tasks.append((asyncio.create_task(run_query(query, topology, context)), report))

    async def has_caught_up():
        if not all(task.result() if task.done() else report.state == "running" for task, report in tasks):
            return False
        for share in shares_of(query, topology.streams):
            stored = await stream_log(topology.streams[share.select.target]).checkpoint(share.name)
            extents = [await stream_log(topology.streams[name]).extent() for name in share.select.sources]
            reached = decode_checkpoint(stored, QueryCheckpoint)
            if share.partition < len(tasks) and reached.watermark_us < min(
                each.watermark_us for each in extents
            ):
                return False
        return True

    try:
        await eventually(lambda: all(task.done() or report.state == "running" for task, report in tasks))
        yield
        await eventually(has_caught_up)
    finally:
        for task, _ in tasks:
            task.cancel()
        await asyncio.wait([task for task, _ in tasks])


async def run(**options):
    async with running(**options):
        pass


async def counting(count=150, ccl=COUNT):
    await edit(ccl, [stream()])
    async with running():
        await post(*((n, "a", n) for n in range(1, count + 1)))


async def test_random_edits_change_no_result():
    """Between edits, no partition runs, or some, or all. The query's own statement changes places with another."""
    random, events, columns, x = Random(3), [], dict(COLUMNS), "x"
    for step in range(10):
        renamed = {}
        match random.choice(["add", "remove", "reorder", "widen", "rename", "nothing"]) if step else "":
            case "add":
                columns = {f"new{step}": "string"} | columns
            case "remove":
                columns = {name: kind for name, kind in columns.items() if not name.startswith("new")}
            case "reorder":
                columns = dict(random.sample(sorted(columns.items()), len(columns)))
            case "widen":
                columns[x] = "float"
            case "rename":
                renamed, x = {f"x{step}": x}, f"x{step}"
                columns[x] = columns.pop(renamed[x])
        items = random.sample(["k", "COUNT(*) AS n", f"SUM({x}) AS total"], 3)
        statements = [
            f"INSERT INTO Out SELECT {', '.join(items)} FROM A KEEP 30 SECONDS /* {step} */ GROUP BY k",
            f"INSERT INTO All SELECT k, COUNT(*) AS n, MAX({x}) AS top FROM A GROUP BY k OUTPUT EVERY 9 SECONDS",
            "INSERT INTO All SELECT 'none' AS k, COUNT(*) AS n FROM A WHERE k = 'a'",
        ]
        statements[1:] = random.sample(statements[1:], 2) if step else statements[1:]
        target = stream(
            {"k": "string", "n": "long", "top": "float"}, "All", time_column=None, lateness_ms=None
        )
        target = {key: value for key, value in target.items() if value}
        await edit(";".join(statements), [stream(columns, renamed=renamed), target], random.choice([1, 2, 3]))
        more = [(10 * step + n + 1, random.choice("abcde"), random.randint(1, 99)) for n in range(10)]
        events += more
        await post(*more)
        if only := random.choice([0, 1, 2, 3]):
            await run(only=only)
    await run()

    def by_key(found):
        grouped = defaultdict(list)
        for each in found:
            grouped[each[1]].append(each)
        return grouped

    def expected(text):
        return play(text, [(time, "A", k, float(value)) for time, k, value in events], events[-1][0])

    windowed = expected("SELECT k, COUNT(*), SUM(x) FROM A KEEP 30 SECONDS GROUP BY k")
    assert by_key(await results("Out", "k", "n", "total")) == by_key(windowed)
    totals = expected("SELECT k, COUNT(*), MAX(x) FROM A GROUP BY k OUTPUT EVERY 9 SECONDS")
    totals += expected("SELECT 'none', COUNT(*), NULL FROM A WHERE k = 'a'")
    assert by_key(await results("All")) == by_key(totals)


async def test_pending_time_outs_and_a_joins_rows_outlive_a_new_column():
    ccl = """INSERT INTO Out SELECT A.k FROM A, B MATCHING [50 SECONDS: A, !B] ON A.k = B.k;
        INSERT INTO Pairs SELECT A.x AS a, B.x AS b FROM A KEEP 1 HOUR, B KEEP 1 HOUR WHERE A.k = B.k"""
    await edit(ccl, [stream(), stream(name="B")])
    async with running():
        await post((1, "answered", 1), (2, "lost", 2), (10, None, 0))
        await post((10, None, 0), name="B")
    wider = {"first": "blob"} | COLUMNS
    assert (await edit(streams=[stream(wider), stream(wider, "B")])).losses == []
    await post((59, None, 0))
    await post((20, "answered", 7), (59, None, 0), name="B")
    await run()
    assert (await results(), await results("Pairs")) == ([(52, "lost")], [(20, 1, 7)])


async def test_plan_counts_what_is_lost_and_only_that_is_lost():
    await counting(ccl=f"{COUNT} WHERE x > 50; INSERT INTO Sums SELECT SUM(x) AS total FROM A")
    wider = f"{COUNT} WHERE x > 0; INSERT INTO Sums SELECT SUM(x) AS total FROM A"
    with pytest.raises(LossError) as raised:
        await edit(wider)
    (loss,) = raised.value.plan.losses
    assert (str(loss), loss.amount) == (
        "query q loses 100 rows in its window on A, because WHERE now accepts rows that it did not keep "
        "(in INSERT INTO Out)",
        100,
    )
    deletion = await in_thread(QUERIES.delete_named, ADMIN, "q", DRY_RUN)
    assert [each.amount for each in deletion.losses] == [100, 1]
    await edit(wider, drop_data=True)
    # What has been given up is neither asked about again, nor brought back.
    assert (await edit(wider.replace("> 0", "> 50"))).losses == []
    await post((151, "a", 151))
    await run()
    assert ((await results())[-2:], (await results("Sums"))[-1]) == ([(150, 100), (151, 1)], (151, 151 * 76))


async def test_state_outlives_a_stop_a_new_target_and_new_result_columns():
    await counting()
    await edit(COUNT, enabled=False)
    await post((151, "a", 151))
    await edit("INSERT INTO Other SELECT MAX(x) AS top, COUNT(*) AS rows FROM A KEEP 1 HOUR")
    await run()
    assert (len(await results()), await results("Other")) == (150, [(151, 151, 151)])


async def test_rows_for_a_query_that_has_not_run_yet_outlive_its_edit():
    await edit(COUNT, [stream()])
    await post((1, "a", 1))
    await edit(f"{COUNT} WHERE x > 0")
    await run()
    assert await results() == [(1, 1)]


async def test_rows_with_new_columns_wait_for_the_statement_that_knows_them():
    await edit("INSERT INTO Out SELECT * FROM A", [stream({"at": "timestamp", "k": "string"})])
    with suppress(TimeoutError):
        async with asyncio.timeout(None) as limit, running():
            await edit(streams=[stream()])
            await shared_redis().incr(CONFIGURATION_KEY)
            await post((1, "a", 7))
            # The old one never catches up. This is its chance to take the row by mistake.
            limit.reschedule(asyncio.get_running_loop().time() + 0.2)
    await run()
    assert await results("Out", "x") == [(1, 7)]


async def test_snapshot_of_the_first_release_is_carried_through_an_edit():
    await counting()
    await run()
    for name, head in (await read_heads(shared_redis(), "query:")).items():
        values = {key: getattr(head, key) for key in QueryCheckpoint.__struct_fields__}
        await shared_redis().lset(snapshot_key(name), 0, msgspec.msgpack.encode(values | {"version": 1}))
    await edit(streams=[stream({"unused": "string"} | COLUMNS)])
    await post((151, "a", 1))
    await run()
    assert (await results())[-2:] == [(150, 150), (151, 151)]


async def test_query_with_a_damaged_snapshot_can_be_changed_and_goes_on():
    await counting(2)
    (name,) = await read_heads(shared_redis(), "query:")
    await shared_redis().lset(snapshot_key(name), 1, b"damaged")
    deletion = await in_thread(QUERIES.delete_named, ADMIN, "q", DRY_RUN)
    assert [each.text for each in deletion.losses] == ["its state, whose snapshot is damaged"]
    await edit(f"{COUNT} WHERE x > 0")
    await post((3, "a", 1))
    await run()
    assert await results() == [(1, 1), (2, 2), (3, 1)]
