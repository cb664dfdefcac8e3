"""Timelines in seconds. An event is (time, stream, k, x), and a result (time, *values)."""

import pytest

from tests.cep.ccl.driver import play

TIMELINES = {
    "the row's time drives the window, not the order of arrival": (
        "SELECT SUM(x) FROM A KEEP 5 SECONDS",
        [(7, "A", "a", 2.0), (1, "A", "a", 1.0)],
        [(1, 1.0), (6, None), (7, 2.0), (12, None)],
    ),
    "a window never delays a row": (
        "SELECT x FROM A KEEP EVERY 10 SECONDS",
        [(1, "A", "a", 1.0), (2, "A", "a", 2.0)],
        [(1, 1.0), (2, 2.0)],
    ),
    "KEEP EVERY runs, and empties at boundaries from the epoch": (
        "SELECT COUNT(*) FROM A KEEP EVERY 10 SECONDS",
        [(-1, "A", "a", 0.0), (7, "A", "a", 0.0), (9, "A", "a", 0.0), (10, "A", "a", 0.0)],
        [(-1, 1), (0, 0), (7, 1), (9, 2), (10, 0), (10, 1), (20, 0)],
    ),
    "KEEP EVERY n ROWS starts again with the next row": (
        "SELECT COUNT(*) FROM A KEEP EVERY 2 ROWS",
        [(time, "A", "a", 0.0) for time in (1, 2, 3, 4, 5)],
        [(1, 1), (2, 2), (3, 1), (4, 2), (5, 1)],
    ),
    "an expiry gives one row for each group and instant, and an emptied group NULL": (
        "SELECT k, COUNT(*), MAX(x) FROM A KEEP 5 SECONDS GROUP BY k",
        [(1, "A", "b", 1.0), (1, "A", "b", 2.0), (1, "A", "a", 4.0), (2, "A", "a", 3.0)],
        [
            *[(1, "b", 1, 1.0), (1, "b", 2, 2.0), (1, "a", 1, 4.0), (2, "a", 2, 4.0)],
            *[(6, "a", 1, 3.0), (6, "b", 0, None), (7, "a", 0, None)],
        ],
    ),
    "a row pushed out gives no result, and GROUP BY does not partition a named window": (
        "SELECT k, COUNT(*) FROM Two GROUP BY k",
        [(1, "Two", "a", 0.0), (2, "Two", "b", 0.0), (3, "Two", "b", 0.0), (4, "Two", "a", 0.0)],
        [(1, "a", 1), (2, "b", 1), (3, "b", 2), (4, "a", 1)],
    ),
    "a tick shows a group that lost a row to another": (
        "SELECT k, COUNT(*) FROM Two GROUP BY k OUTPUT EVERY 2 SECONDS",
        [(1, "Two", "a", 0.0), (2, "Two", "b", 0.0), (3, "Two", "b", 0.0)],
        [(2, "a", 1), (4, "a", 0), (4, "b", 2)],
    ),
    "GROUP BY partitions an unnamed window": (
        "SELECT k, SUM(x) FROM A KEEP 2 ROWS GROUP BY k",
        [(1, "A", "a", 1.0), (2, "A", "b", 2.0), (3, "A", "b", 4.0), (4, "A", "a", 8.0), (5, "A", "a", 16.0)],
        [(1, "a", 1.0), (2, "b", 2.0), (3, "b", 6.0), (4, "a", 9.0), (5, "a", 24.0)],
    ),
    "KEEP LAST PER keeps the newest of each key": (
        "SELECT SUM(x) FROM A KEEP LAST PER k",
        [(1, "A", "a", 1.0), (2, "A", "b", 2.0), (3, "A", "a", 4.0)],
        [(1, 1.0), (2, 3.0), (3, 6.0)],
    ),
    "a rejected row takes a place in the window": (
        "SELECT SUM(x) FROM A KEEP 2 ROWS WHERE x > 0",
        [(1, "A", "a", 1.0), (2, "A", "a", -1.0), (3, "A", "a", 2.0)],
        [(1, 1.0), (3, 2.0)],
    ),
    "without KEEP an aggregate covers all rows, and a bare column is the newest": (
        "SELECT k, SUM(x) AS total FROM A HAVING total > 1",
        [(1, "A", "a", 1.0), (20, "A", "b", 2.0)],
        [(20, "b", 3.0)],
    ),
    "a join's result carries the time of the row that completed it": (
        "SELECT A.x, B.x FROM A KEEP 5 SECONDS, B KEEP 5 SECONDS WHERE A.k = B.k",
        [(1, "A", "a", 1.0), (2, "B", "b", 2.0), (3, "B", "a", 3.0), (6, "B", "a", 4.0), (7, "A", "a", 5.0)],
        [(3, 1.0, 3.0), (7, 5.0, 3.0), (7, 5.0, 4.0)],
    ),
    "a join's source without a window only looks up": (
        "SELECT A.x, B.x FROM B KEEP LAST PER k, A WHERE A.k = B.k",
        [(1, "A", "a", 1.0), (2, "B", "a", 2.0), (3, "B", "a", 3.0), (4, "A", "a", 4.0)],
        [(4, 4.0, 3.0)],
    ),
    "OUTPUT EVERY gives the latest row of the groups that changed": (
        "SELECT k, x FROM A GROUP BY k OUTPUT EVERY 10 SECONDS OFFSET BY 2 SECONDS",
        [(3, "A", "b", 1.0), (4, "A", "a", 2.0), (5, "A", "b", 3.0), (12, "A", "a", 4.0)],
        [(12, "a", 2.0), (12, "b", 3.0), (22, "a", 4.0)],
    ),
    "OUTPUT EVERY comes after HAVING": (
        "SELECT COUNT(*) FROM A HAVING COUNT(*) < 3 OUTPUT EVERY 10 SECONDS",
        [(time, "A", "a", 0.0) for time in (1, 2, 3, 4)],
        [(10, 2)],
    ),
    "ALL EVERY gives every group, and an emptied one once": (
        "SELECT k, COUNT(*) FROM A KEEP 9 SECONDS GROUP BY k OUTPUT ALL EVERY 5 SECONDS",
        [(0, "A", "a", 0.0), (7, "A", "b", 0.0)],
        [(5, "a", 1), (10, "a", 0), (10, "b", 1), (15, "b", 1), (20, "b", 0)],
    ),
    "FIRST WITHIN passes one row, and then mutes its group": (
        "SELECT k FROM A GROUP BY k OUTPUT FIRST WITHIN 5 SECONDS",
        [(1, "A", "a", 0.0), (2, "A", "b", 0.0), (5, "A", "a", 0.0), (6, "A", "a", 0.0)],
        [(1, "a"), (2, "b"), (6, "a")],
    ),
    "a pattern reports every combination": (
        "SELECT A.x, B.x FROM A, B MATCHING [5 SECONDS: A, B]",
        [(1, "A", "a", 1.0), (2, "A", "b", 2.0), (3, "B", "a", 3.0), (7, "B", "a", 4.0)],
        [(3, 1.0, 3.0), (3, 2.0, 3.0), (7, 2.0, 4.0)],
    ),
    "ONCE uses a row in one match": (
        "SELECT A.x, B.x FROM A, B MATCHING ONCE [5 SECONDS: A, B]",
        [(1, "A", "a", 1.0), (2, "A", "b", 2.0), (3, "B", "a", 3.0), (4, "B", "a", 4.0), (5, "B", "a", 5.0)],
        [(3, 1.0, 3.0), (4, 2.0, 4.0)],
    ),
    "ON splits the search, through a chain of equalities": (
        "SELECT A.k FROM A, B, C MATCHING [9 SECONDS: A, !B, C] ON B.k = C.k = A.k",
        [(1, "A", "a", 0.0), (1, "A", "b", 0.0), (2, "B", "a", 0.0), (3, "C", "a", 0.0), (4, "C", "b", 0.0)],
        [(4, "b")],
    ),
    "a constant in ON chooses the rows that count as present": (
        "SELECT k FROM A, B MATCHING [5 SECONDS: A, !B] ON A.k = B.k AND B.x = 1",
        [(1, "A", "a", 0.0), (1, "A", "b", 0.0), (2, "B", "a", 1.0), (2, "B", "b", 2.0)],
        [(6, "b")],
    ),
    "a trailing absence fires when the interval from the first row runs out": (
        "SELECT A.k FROM A, B, C MATCHING [5 SECONDS: A, B, !C]",
        [(1, "A", "a", 0.0), (2, "C", "a", 0.0), (4, "B", "a", 0.0)],
        [(6, "a")],
    ),
    "a pattern's interval includes its end": (
        "SELECT k FROM A, B MATCHING [5 SECONDS: A, !B] ON A.k = B.k",
        [(1, "A", "a", 0.0), (1, "A", "b", 0.0), (6, "B", "a", 0.0), (6.000001, "B", "b", 0.0)],
        [(6, "b")],
    ),
    "a tick runs before the expiries and arrivals of its instant": (
        "SELECT SUM(x) FROM A KEEP EVERY 10 SECONDS OUTPUT EVERY 10 SECONDS",
        [(1, "A", "a", 1.0), (9, "A", "a", 2.0), (10, "A", "a", 4.0)],
        [(10, 3.0), (20, 4.0), (30, None)],
    ),
}


@pytest.mark.parametrize(("query", "events", "expected"), TIMELINES.values(), ids=TIMELINES)
def test_timeline(query, events, expected):
    assert play(query, events, until=60) == expected
