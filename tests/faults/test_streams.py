"""Adapters and queries under killed workers, a killed Redis, and their limits."""

import threading
from random import Random

import pytest
import redis

from bus.files.lines import write_line
from bus.times import SECOND_US, format_time, parse_time
from cep.ccl import StreamShape, parse_program, plan_select
from cep.columns import Column, ColumnType, Rows
from tests.support.areas.streams import json_message, post, rows, start, wait_for_state
from tests.support.waiting import wait_for

BEGINNING_US = 1_600_000_000 * SECOND_US


@pytest.fixture
def own(fragile):
    return fragile


def undisturbed(ccl, calls):
    schema = (
        Column("id", ColumnType.LONG),
        Column("service", ColumnType.STRING),
        Column("ms", ColumnType.FLOAT),
    )
    engine = plan_select(parse_program(ccl)[0], {"Calls": StreamShape(schema)}).start()
    times = [parse_time(call["at"]) for call in calls]
    engine.push("Calls", Rows(times, [(call["id"], call["service"], call["ms"]) for call in calls]), 2**61)
    results = []
    while engine.has_work:
        results += zip(*engine.run(), strict=True)
    return results


def test_output_is_that_of_an_undisturbed_run(own):
    ccl = """INSERT INTO Means SELECT service, COUNT(*) AS n, AVG(ms) AS mean, MAX(id) AS last
        FROM Calls KEEP 2 SECONDS GROUP BY service"""
    columns = {"id": "long", "service": "string", "ms": "float", "at": "timestamp"}
    start(
        own,
        streams=[{"name": "Calls", "columns": columns, "time_column": "at", "lateness_ms": 600_000}],
        adapters=[
            {"name": "in", "direction": "input", "bus": "local", "subject": "calls", "stream": "Calls"}
        ],
        queries=[{"name": "means", "ccl": ccl}],
    )
    random, calls, stopping = Random(1), [], threading.Event()

    def publish():
        # An hour passes in every batch, so that each releases the one before, and no pause makes a row late.
        while not stopping.wait(0.1):
            hour_us = BEGINNING_US + len(calls) * 3600 * SECOND_US // 40
            batch = [
                {"id": len(calls) + n, "service": random.choice("abc"), "ms": random.random()}
                | {"at": format_time(hour_us + random.randrange(5 * SECOND_US))}
                for n in range(40)
            ]
            calls.extend(batch)
            own.api.post(
                "/buses/local/messages",
                content=b"\n".join(write_line(json_message("calls", **c)) for c in batch),
            )

    def wait_for_progress():
        before = wait_for(lambda: own.poll("/streams/Means"))["received"]
        wait_for(lambda: own.poll("/streams/Means").get("received", 0) > before + 500)

    publisher = threading.Thread(target=publish)
    publisher.start()
    try:
        for kind, name in (("query", "means"), ("adapter", "in")):
            wait_for_progress()
            holder = wait_for_state(own, kind, name, "running")["worker"]
            own.worker_holding(kind, name).kill()
            wait_for(lambda: own.component(kind, name).get("worker") not in (holder, None))  # noqa: B023
        wait_for_progress()
        own.child("redis").kill()
        wait_for_progress()
    finally:
        stopping.set()
        publisher.join()
    wait_for_state(own, "adapter", "in", "running")
    own.publish("local", json_message("calls", id=-1, service="end", ms=0.0, at="2024-01-01T00:00:00Z"))
    wait_for(lambda: own.get("/streams/Calls/rows", limit=1)["items"][0]["id"] == -1)

    # A killed worker may have held the bridge too, so the input is what the bus's log has.
    logged = own.get_all("/buses/local/messages", subject="calls", columns="id")[:0:-1]
    expected = undisturbed(ccl, [calls[int(item["cells"][0])] for item in logged])
    assert [row["id"] for row in rows(own, "Calls", 0)[:-1]] == [int(item["cells"][0]) for item in logged]
    results = rows(own, "Means", len(expected), with_time=True)
    assert [(parse_time(row.pop("_time")), tuple(row.values())) for row in results] == expected


def test_query_past_its_limit_stops_and_harms_no_other(own):
    start(
        own,
        streams=[{"name": "Wide", "columns": {"id": "long", "pad": "string"}}],
        queries=[
            {
                "name": "greedy",
                "ccl": "INSERT INTO Each SELECT id, COUNT(*) AS n FROM Wide GROUP BY id HAVING id < 0",
            },
            {"name": "modest", "ccl": "INSERT INTO Few SELECT id FROM Wide WHERE id MOD 1000 = 0"},
        ],
    )
    for first in range(0, 150_000, 5000):
        batch = [{"id": n, "pad": "x" * 60} for n in range(first, first + 5000)]
        # The log holds a third of these, and has its writers wait for the queries.
        wait_for(lambda batch=batch: own.api.post("/streams/Wide/rows", json=batch).is_success)
    assert "BUSBOARD_MAX_QUERY_ROWS" in wait_for_state(own, "query", "greedy", "failed")["last_error"]
    assert [row["id"] for row in rows(own, "Few", 150)] == list(range(0, 150_000, 1000))
    assert own.get("/streams/Wide")["retained"] < 150_000

    start(
        own,
        queries=[
            {"name": "greedy", "ccl": "INSERT INTO Each SELECT id, COUNT(*) AS n FROM Wide GROUP BY id"}
        ],
    )
    post(own, "Wide", [{"id": 7}])
    assert rows(own, "Each", 1) == [{"id": 7, "n": 1}]


@pytest.mark.drill
def test_disabled_query_holds_its_stream_no_longer(own):
    query = {"name": "paused", "ccl": "INSERT INTO Copy SELECT * FROM Held"}
    with redis.Redis.from_url(own.redis_url) as client:
        others = set(client.keys("*:stream:*:holds"))
        start(own, streams=[{"name": "Held", "columns": {"pad": "string"}}], queries=[query])
        (holds,) = set(client.keys("*:stream:*:holds")) - others
        start(own, queries=[query | {"enabled": False}])
        wait_for(lambda: not client.exists(holds))
    for _ in range(6):
        post(own, "Held", [{"pad": "x" * 100_000}] * 10)
    start(own, queries=[query])
    missed = wait_for(lambda: own.component("query", "paused")["dropped"])
    wait_for(lambda: own.get("/streams/Copy")["received"] == 60 - missed)


@pytest.mark.drill
def test_edited_query_lets_go_of_the_statement_that_was_removed(own):
    both = "INSERT INTO First SELECT * FROM Forked; INSERT INTO Second SELECT * FROM Forked"
    with redis.Redis.from_url(own.redis_url) as client:

        def kept():
            return sum(map(client.hlen, client.keys("*:holds"))), len(client.keys("*:snapshot:*"))

        start(
            own,
            streams=[{"name": "Forked", "columns": {"n": "long"}}],
            queries=[{"name": "fork", "ccl": both}],
        )
        holds, snapshots = kept()
        start(own, queries=[{"name": "fork", "ccl": both.partition(";")[0]}])
        wait_for(lambda: kept() == (holds - 1, snapshots - 1))


@pytest.mark.drill
def test_join_with_a_table_keeps_its_rows_through_changes_of_both(own):
    def names(columns, **settings):
        return [{"name": "Names", "columns": columns, "key": ["id"]} | settings]

    def count(where=""):
        ccl = f"""INSERT INTO Totals SELECT COUNT(*) AS n FROM Hits KEEP 1 HOUR, Names
            WHERE Hits.id = Names.id {where}"""
        return [{"name": "totals", "ccl": ccl}]

    def hit(expected):
        post(own, "Hits", [{"id": 1}])
        wait_for(lambda: own.get("/streams/Totals/rows", limit=1)["items"] == [{"n": expected}])

    hits = [{"name": "Hits", "columns": {"id": "long"}}]
    start(own, streams=hits, tables=names({"id": "long", "rank": "long"}), queries=count("AND rank < 2"))
    own.api.put("/tables/Names/rows", json=[{"id": 1, "rank": 1}, {"id": 2, "rank": 2}]).raise_for_status()
    post(own, "Hits", [{"id": 1}, {"id": 2}] * 75)
    hit(76)
    own.apply(tables=names({"note": "string", "level": "float", "id": "long"}, renamed={"level": "rank"}))
    hit(77)
    own.apply(streams=[{"name": "Hits", "columns": {"pod": "string", "id": "long"}}])
    hit(78)
    # The table is read anew, with the row that the query had rejected.
    start(own, queries=count())
    hit(154)
    counts = [each["n"] for each in own.get_all("/streams/Totals/rows")[::-1]]
    assert counts == [*range(1, 79), 153, 154]
