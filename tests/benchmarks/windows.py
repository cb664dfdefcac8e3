"""The cost of a row in a sliding window, and in one that holds ten times as many. Garbage collection is on."""

import time
from random import Random
from statistics import median

from cep.ccl import parse_program, plan_select
from cep.columns import Rows

SMALL, LARGE = 10_000, 100_000
BATCH, BATCHES_IN_A_TURN, TURNS = 1000, 4, 25

_STREAM = "CREATE STREAM S SCHEMA (service STRING, x FLOAT);"
# Rows are a millisecond apart, so both kinds of window hold that many.
_SLIDING = {
    "COUNT, SUM, AVG": "SELECT COUNT(*), SUM(x), AVG(x) FROM S KEEP {} MILLISECONDS",
    "MIN, MAX": "SELECT MIN(x), MAX(x) FROM S KEEP {} MILLISECONDS",
    "STDDEV": "SELECT STDDEV(x) FROM S KEEP {} MILLISECONDS",
    "PERCENTILE": "SELECT PERCENTILE(x, 95) FROM S KEEP {} MILLISECONDS",
    "SUM, MAX by service": "SELECT service, SUM(x), MAX(x) FROM S KEEP {} MILLISECONDS GROUP BY service",
    "SUM, MAX of a count window": "SELECT SUM(x), MAX(x) FROM S KEEP {} ROWS",
}
_BATCHED = {
    "COUNT, SUM, MAX by service and minute": "SELECT service, COUNT(*), SUM(x), MAX(x) FROM S "
    "KEEP EVERY 1 MINUTE GROUP BY service OUTPUT EVERY 1 MINUTE",
    "filter": "SELECT service, x FROM S WHERE x > 500",
}
_SERVICES = [f"service-{number}" for number in range(100)]


class _Running:
    def __init__(self, query, filled_with):
        stream, select = parse_program(_STREAM + query)
        self._engine = plan_select(select, {"S": stream.shape}).start()
        self._random = Random(1)
        self._time_us = 0
        self.microseconds_a_row(filled_with // BATCH)

    def microseconds_a_row(self, batches):
        random, engine, seconds = self._random, self._engine, 0
        for _ in range(batches):
            times = list(range(self._time_us, self._time_us + BATCH * 1000, 1000))
            self._time_us += BATCH * 1000
            rows = [(random.choice(_SERVICES), random.random() * 1000) for _ in times]
            began = time.process_time()
            engine.push("S", Rows(times, rows), times[-1])
            while engine.has_work:
                engine.run()
            seconds += time.process_time() - began
        return seconds * 1e6 / (batches * BATCH)


def windows(bench):
    for label, query in _SLIDING.items():
        pair = [_Running(query.format(size), filled_with=size) for size in (SMALL, LARGE)]
        # They take turns, so that both meet the same machine, until the large window has turned over once.
        turns = [[running.microseconds_a_row(BATCHES_IN_A_TURN) for running in pair] for _ in range(TURNS)]
        small, large = (sum(costs) / TURNS for costs in zip(*turns, strict=True))
        bench.show(f"{label}: a row, with {SMALL:,} in the window", small, "µs")
        bench.check(f"{label}: with {LARGE:,}", large / small, "times that", at_most=1.3)
    for label, query in _BATCHED.items():
        running = _Running(query, filled_with=SMALL)
        bench.show(f"{label}: a row", median(running.microseconds_a_row(120) for _ in range(5)), "µs")
