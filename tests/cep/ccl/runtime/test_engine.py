"""Watermarks, bounded work, the state limit and snapshots."""

from datetime import UTC, datetime, timedelta

import pytest

from bus.errors import BusboardError
from cep.ccl import StateLimitError
from cep.ccl.runtime import snapshots
from cep.columns import Rows
from tests.cep.ccl.driver import SECOND, drain, plan

NOTHING = Rows([], [])
JOIN = "SELECT A.x, B.x FROM A KEEP 1 HOUR, B KEEP 1 HOUR"


def rows(count, time=0, key=None):
    return Rows([time] * count, [(key or str(number), float(number)) for number in range(count)])


def test_a_row_at_the_watermark_of_the_only_input_is_released():
    engine = plan("SELECT k FROM A").start()
    engine.push("A", Rows([6, 5], [("late", 0.0), ("now", 0.0)]), 5)
    assert drain(engine) == [(5, "now")]
    assert (engine.held, engine.watermark_us) == (1, 5)


def test_a_later_input_waits_for_an_earlier_one_at_the_same_instant():
    engine = plan(JOIN).start()
    assert engine.wanted_inputs == ("A", "B")
    engine.push("B", rows(1, time=5), 5)
    assert engine.wanted_inputs == ("A",)
    engine.push("A", rows(1, time=5), 5)
    assert drain(engine) == []
    engine.push("A", NOTHING, 6)
    assert drain(engine) == [(5, 0.0, 0.0)]
    assert engine.wanted_inputs == ("B",)


def test_a_time_out_needs_a_watermark_past_it():
    engine = plan("SELECT k FROM A, B MATCHING [5 MICROSECONDS: A, !B]").start()
    engine.push("A", rows(1), 100)
    engine.push("B", NOTHING, 5)
    assert drain(engine) == []
    engine.push("B", NOTHING, 6)
    assert drain(engine) == [(5, "0")]


def test_a_row_below_the_promised_watermark_is_a_mistake_of_the_caller():
    engine = plan("SELECT k FROM A").start()
    engine.push("A", NOTHING, 5)
    with pytest.raises(ValueError, match="follows the watermark 5"):
        engine.push("A", rows(1, time=4), 5)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT COUNT(*) FROM A KEEP EVERY 1 MICROSECOND OUTPUT ALL EVERY 1 MICROSECOND",
        "SELECT k, COUNT(*) FROM A KEEP 1 WEEK GROUP BY k HAVING COUNT(*) > 9 OUTPUT ALL EVERY 1 MICROSECOND",
        "SELECT k FROM A GROUP BY k OUTPUT FIRST WITHIN 1 SECOND",
        "SELECT PERCENTILE(a.x, 50) FROM A a KEEP 1 SECOND, A b KEEP 2 SECONDS",
        "SELECT a.k FROM A a, A b, A c MATCHING ONCE [1 SECOND: a, b, !c]",
    ],
)
def test_a_far_jump_is_little_work_and_leaves_nothing_held(query):
    engine = plan(query).start()
    engine.push("A", rows(3), 2**62)
    engine.run(max_steps=100)
    assert (engine.has_work, engine.held, engine.watermark_us) == (False, 0, 2**62)


@pytest.mark.parametrize("keep", ["KEEP 1 SECOND", "KEEP EVERY 1 SECOND"])
@pytest.mark.parametrize("output", ["", "OUTPUT EVERY 1 SECOND"])
def test_many_groups_at_one_instant_are_spread_over_runs(keep, output):
    engine = plan(f"SELECT k, COUNT(*) FROM A {keep} GROUP BY k {output}").start()
    engine.push("A", rows(500), 5 * SECOND)
    sizes = []
    while engine.has_work:
        sizes.append(len(engine.run(max_steps=20).rows))
    assert (sum(sizes), max(sizes)) == (1000, 20)


@pytest.mark.parametrize("keep", ["KEEP EVERY 1 HOUR", "KEEP EVERY 900 ROWS", ""])
def test_tumbling_aggregates_keep_no_rows(keep):
    engine = plan(f"SELECT k, SUM(x), MAX(x), STDDEV(x) FROM A {keep} GROUP BY k").start(max_held=2)
    engine.push("A", rows(1000, key="a"), 0)
    assert len(drain(engine)) == 1000
    assert sum(map(len, engine.snapshot())) < 300


@pytest.mark.parametrize(
    ("query", "what"),
    [
        ("SELECT SUM(x) FROM A KEEP 1 HOUR", "rows or groups"),
        ("SELECT SUM(x) FROM A KEEP 2 ROWS PER k WHERE x < 0", "rows or groups"),
        ("SELECT COUNT(*) FROM A GROUP BY k", "rows or groups"),
        ("SELECT COUNT(DISTINCT x) FROM A OUTPUT EVERY 1 HOUR", "rows or groups"),
        ("SELECT PERCENTILE(x, 50) FROM A KEEP EVERY 1 HOUR", "rows or groups"),
        ("SELECT k FROM A GROUP BY k OUTPUT EVERY 1 HOUR", "rows or groups"),
        ("SELECT k FROM A GROUP BY k OUTPUT FIRST WITHIN 1 HOUR", "rows or groups"),
        (
            "SELECT a.k FROM A a KEEP 1 HOUR, A b KEEP 1 HOUR, A c KEEP 1 HOUR WHERE a.x + b.x + c.x < 0",
            "combinations",
        ),
        ("SELECT a.k FROM A a, A b, A c, A d MATCHING [1 HOUR: a, b, c, d]", "partial matches"),
    ],
)
def test_a_query_past_its_state_limit_stops_with_that_reason(query, what):
    engine = plan(query).start(max_held=100)
    engine.push("A", rows(101), 0)
    for _ in range(2):
        with pytest.raises(StateLimitError, match=f"more than 100 {what}.*BUSBOARD_MAX_QUERY_ROWS"):
            drain(engine)


def test_results_from_before_the_limit_are_not_lost():
    engine = plan("SELECT COUNT(*) FROM A KEEP 1 HOUR").start(max_held=10)
    engine.push("A", rows(12), 0)
    assert engine.run().rows[:10] == [(count,) for count in range(1, 11)]
    with pytest.raises(StateLimitError):
        engine.run()


def test_rows_that_wait_for_another_stream_count_towards_the_limit():
    engine = plan(JOIN).start(max_held=100)
    engine.push("A", rows(100), 0)
    with pytest.raises(StateLimitError, match="wait for the time of B"):
        engine.push("A", rows(1), 0)


def test_a_snapshot_keeps_every_type_exactly():
    streams = (
        "CREATE STREAM S SCHEMA (a BOOLEAN, b LONG, c FLOAT, d STRING, e TIMESTAMP, f INTERVAL, g BLOB);"
    )
    query = plan("SELECT * FROM S", streams)
    row = (
        True,
        -(2**63),
        -0.0,
        "é\ud800",
        datetime.max.replace(tzinfo=UTC),
        timedelta(microseconds=1 - 2**63),
        b"\0",
    )
    engine = query.start()
    engine.push("S", Rows([1, 1], [row, (None,) * 7]), 0)
    engine = query.restore(engine.snapshot())
    engine.push("S", NOTHING, 1)
    assert repr(engine.run().rows) == repr([row, (None,) * 7])


def test_a_large_snapshot_comes_in_chunks():
    query = plan("SELECT COUNT(*) FROM A KEEP 1 SECOND")
    engine = query.start()
    engine.push("A", rows(1000, key="k" * 1000), 0)
    drain(engine)
    chunks = list(engine.snapshot())
    assert [len(chunk) for chunk in chunks[:-1]] == [snapshots.CHUNK_BYTES] * 3
    assert query.restore(chunks).held == engine.held == 1001


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("STRING", ["é\ud800", None]),
        ("FLOAT", [float("inf"), 0.1]),
        ("TIMESTAMP", [datetime.max.replace(tzinfo=UTC), datetime.min.replace(tzinfo=UTC)]),
        ("INTERVAL", [timedelta(microseconds=-1), timedelta(days=9)]),
    ],
)
def test_rows_leave_a_long_window_as_they_came_in(kind, keys):
    query = plan(
        "SELECT k, COUNT(*), SUM(x), MIN(x) FROM S KEEP 10 MILLISECONDS GROUP BY k OUTPUT EVERY 5 MILLISECONDS",
        f"CREATE STREAM S SCHEMA (k {kind}, x LONG);",
    )
    engine, results = query.start(), []
    for start in range(0, 30_000, 3000):
        times = list(range(start, start + 3000))
        engine.push("S", Rows(times, [(keys[time % 2], time) for time in times]), times[-1])
        results += drain(engine)
        engine = query.restore(engine.snapshot())
    expected = [
        (tick, key, len(inside), sum(inside), inside[0])
        for tick in range(5000, 30_000, 5000)
        for odd, key in enumerate(keys)
        for inside in [range(max(tick - 10_000, 0) + odd, tick, 2)]
    ]
    assert sorted(map(repr, results)) == sorted(map(repr, expected))


def test_a_snapshot_that_does_not_fit_is_refused(monkeypatch):
    query = plan("SELECT COUNT(*) FROM A KEEP 1 SECOND")
    [chunk] = query.start().snapshot()
    for damaged in ([], [chunk[:-1]], [chunk[:9] + b"?" + chunk[10:]]):
        with pytest.raises(BusboardError, match="damaged"):
            query.restore(damaged)
    with pytest.raises(BusboardError, match="another query"):
        plan("SELECT COUNT(*) FROM A KEEP 2 SECONDS").restore([chunk])
    monkeypatch.setattr(snapshots, "VERSION", 2)
    with pytest.raises(BusboardError, match="version 1"):
        query.restore([chunk])
