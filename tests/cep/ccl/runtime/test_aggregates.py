import math
import statistics
from datetime import timedelta
from fractions import Fraction
from random import Random

import pytest

from cep.columns import Rows
from tests.cep.ccl.driver import SECOND, drain, plan, play

NAN, INF = math.nan, math.inf


def results(items, values, keep="KEEP 2 ROWS", kind="FLOAT"):
    query = plan(f"SELECT {items} FROM S {keep}", f"CREATE STREAM S SCHEMA (x {kind});")
    return [row[1:] for row in play(query, [(at, "S", x) for at, x in enumerate(values)], len(values) - 1)]


@pytest.mark.parametrize("visitor", [1e16, 1e308, -5e-324, NAN, INF, -INF])
def test_a_value_that_has_left_leaves_no_trace(visitor):
    items = "SUM(x), AVG(x), STDDEV(x), MIN(x), MAX(x), PERCENTILE(x, 50), COUNT(DISTINCT x)"
    assert results(items, [visitor, 0.1, 0.3])[-1] == results(items, [0.1, 0.3])[-1]


@pytest.mark.parametrize(
    ("items", "values", "expected"),
    [
        ("SUM(x), MAX(x), STDDEV(x)", [1.0, INF], (INF, INF, NAN)),
        ("SUM(x), MIN(x), PERCENTILE(x, 50)", [NAN, 1.0], (NAN, 1.0, 1.0)),
        ("SUM(x)", [INF, -INF], (NAN,)),
        ("SUM(x), AVG(x)", [1e308, 1e308], (None, 1e308)),
        ("PERCENTILE(x, 50)", [-1.5e308, 1.5e308], (0.0,)),
        ("MIN(x), MAX(x)", [-0.0, -0.0], (0.0, 0.0)),
        ("COUNT(*), COUNT(x), LAST(x), STDDEV(x)", [1.0, None], (2, 1, None, None)),
        (
            "PERCENTILE(x, 25), PERCENTILE(x, 0.25), PERCENTILE(x, 0), PERCENTILE(x, 100)",
            [8.0, 4.0],
            (5.0, 5.0, 4.0, 8.0),
        ),
    ],
)
def test_edge_values(items, values, expected):
    assert repr(results(items, values)[-1]) == repr(expected)


@pytest.mark.parametrize("values", [[1e9 + 0.1, 1e9 + 0.2], [1e300, -1e300], [1e-300, 3e-300]])
def test_deviation_survives_cancellation_and_extreme_sizes(values):
    assert results("STDDEV(x)", values)[-1][0] == pytest.approx(statistics.stdev(values), rel=1e-15, abs=0)


def test_whole_sums_are_exact_and_null_past_64_bits():
    assert results("SUM(x)", [2**62 + 1, 2**62, 2], kind="LONG") == [(2**62 + 1,), (None,), (2**62 + 2,)]


def test_intervals_sum_and_average():
    values = [timedelta(seconds=1), timedelta(seconds=2)]
    expected = tuple(timedelta(seconds=seconds) for seconds in (3, 1.5, 1.25, 2))
    assert results("SUM(x), AVG(x), PERCENTILE(x, 25), MAX(x)", values, kind="INTERVAL")[-1] == expected


def test_large_windows_agree_with_the_standard_library():
    random = Random(1)
    values = [random.gauss(0, 100) for _ in range(5000)]
    kept = values[-3000:]
    expected = (math.fsum(kept), statistics.quantiles(kept, n=100, method="inclusive")[94], max(kept))
    assert results("SUM(x), PERCENTILE(x, 95), MAX(x)", values, "KEEP 3000 ROWS")[-1] == pytest.approx(
        expected
    )


def test_a_percentile_that_is_read_only_at_a_tick():
    values = Random(3).sample(range(1001), 1001)
    events = [(0, "A", "a", float(value)) for value in values]
    assert play("SELECT PERCENTILE(x, 95) FROM A OUTPUT EVERY 1 SECOND", events, 1) == [(1, 950.0)]


@pytest.mark.parametrize("batch", [7, 1000, 20_000])
def test_batched_sums_are_exact_however_they_are_cut(batch):
    random = Random(2)
    rows = [(random.choice("ab"), random.random() * 10 ** random.randint(-20, 20)) for _ in range(20_000)]
    engine = plan("SELECT k, SUM(x) FROM A KEEP EVERY 1 SECOND GROUP BY k OUTPUT EVERY 1 SECOND").start()
    for first in range(0, len(rows), batch):
        part = rows[first : first + batch]
        engine.push("A", Rows([0] * len(part), part), 0)
        assert drain(engine) == []
    assert engine.held == 2
    engine.push("A", Rows([], []), SECOND)
    assert drain(engine) == [
        (SECOND, k, float(sum(Fraction(x) for key, x in rows if key == k))) for k in "ab"
    ]


def test_nan_groups_with_null_and_zeros_group_together():
    events = [(1, "A", "a", x) for x in (NAN, float("nan"), None, -0.0, 0.0)]
    given = play("SELECT x, COUNT(*) FROM A GROUP BY x OUTPUT EVERY 2 SECONDS", events, 2)
    assert repr(given) == "[(2.0, None, 3), (2.0, 0.0, 2)]"
