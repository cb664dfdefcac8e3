from datetime import timedelta

import pytest

from bus.times import to_datetime
from cep.ccl import CclError
from tests.cep.ccl.driver import SECOND, plan, play

READINGS = [
    (1, "A", "m", 100.0),
    (2, "A", "m", 104.0),
    (3, "A", "m", None),
    (4, "A", "m", 2.0),
    (5, "A", "m", 5.0),
]
EXCHANGE = [(1, "A", "a", 1.0), (2, "A", "b", 1.0), (4, "B", "a", 2.0)]


def at(seconds):
    return to_datetime(seconds * SECOND)


@pytest.mark.parametrize(
    ("query", "events", "results"),
    [
        ("SELECT $time FROM A WHERE SECOND($time) > 1", EXCHANGE, [(2, at(2))]),
        ("SELECT *, GETTIMESTAMP(A) FROM A WHERE k = 'a'", EXCHANGE, [(1, "a", 1.0, at(1))]),
        (
            "SELECT GETTIMESTAMP(r) - GETTIMESTAMP(q) FROM B r, A q MATCHING [5 SECONDS: q, r] ON q.k = r.k",
            EXCHANGE,
            [(4, timedelta(seconds=3))],
        ),
        ("SELECT $time FROM B r, A q MATCHING [5 SECONDS: q, !r] ON q.k = r.k", EXCHANGE, [(7, at(2))]),
        (
            "SELECT A.k FROM A KEEP 1 HOUR, B WHERE GETTIMESTAMP(B) - GETTIMESTAMP(A) < 3 SECONDS",
            EXCHANGE,
            [(4, "b")],
        ),
        (
            "SELECT MIN($time) FROM A KEEP 2 SECONDS",
            EXCHANGE,
            [(1, at(1)), (2, at(1)), (3, at(2)), (4, None)],
        ),
        (
            "SELECT INCREASE(x), RATE(x) FROM A KEEP 1 HOUR GROUP BY k",
            READINGS,
            [(1, 0, None), (2, 4, 4), (3, 4, 4), (4, 6, 2), (5, 9, 2.25)],
        ),
        ("SELECT INCREASE(CAST(x AS LONG)), RATE(x) FROM A OUTPUT EVERY 6 SECONDS", READINGS, [(6, 9, 2.25)]),
        (
            "SELECT INCREASE(x) FROM A KEEP 5 SECONDS OUTPUT EVERY 1 SECOND OFFSET BY 500 MILLISECONDS",
            READINGS,
            list(zip([n + 0.5 for n in range(1, 11)], [0, 4, 4, 6, 9, 5, 3, 3, 0, None], strict=True)),
        ),
        (
            "SELECT INCREASE(A.x) FROM B KEEP 1 HOUR, A KEEP 1 HOUR WHERE A.k = B.k",
            [*READINGS, (6, "B", "m", 0.0), (7, "B", "m", 0.0)],
            [(6, 9), (7, 9)],
        ),
    ],
)
def test_results(query, events, results):
    assert play(query, events, 20) == results


def test_times_are_named_as_columns_are():
    query = plan("SELECT GETTIMESTAMP(A), GETTIMESTAMP(B), MAX(GETTIMESTAMP(B)) FROM A KEEP LAST, B")
    assert [each.name for each in query.columns] == ["A_time", "B_time", "max_time"]


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("SELECT $time FROM A KEEP LAST, B", r"GETTIMESTAMP\(A\) or GETTIMESTAMP\(B\)"),
        ("SELECT GETTIMESTAMP(B) FROM A, B MATCHING [1 SECOND: A, !B]", "absent"),
        ("SELECT GETTIMESTAMP(1) FROM A", "a source's name"),
        ("SELECT RATE(x, x) FROM A", "one counter"),
        ("SELECT INCREASE(k) FROM A", "does not take STRING"),
        ("SELECT INCREASE(A.x) FROM A KEEP 1 HOUR, B", "in their order"),
        ("SELECT RATE(A.x) FROM A, B MATCHING [1 SECOND: A, B]", "in their order"),
    ],
)
def test_mistakes(query, advice):
    with pytest.raises(CclError, match=advice):
        plan(query)
