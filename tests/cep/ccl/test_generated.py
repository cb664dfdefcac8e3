from random import Random

import pytest

from cep.columns import Rows
from cep.shares import Share
from tests.cep.ccl import generators
from tests.cep.ccl.driver import drain, plan
from tests.cep.ccl.generators import START, UNTIL
from tests.cep.ccl.naive import Naive

QUERIES_OF_EACH_KIND = 200


def _rows(events):
    return Rows([event.time for event in events], [(event.k, event.g, event.x) for event in events])


def _at_once(query, events):
    engine = query.start()
    for stream in query.inputs:
        engine.push(stream, _rows([event for event in events if event.stream == stream]), UNTIL)
    return drain(engine)


def _in_pieces(random, query, events):
    """Cuts the rows, the watermarks and the work at random, and moves to a restored engine now and then."""
    waiting = {stream: [event for event in events if event.stream == stream] for stream in query.inputs}
    engine, results, promised = query.start(), [], START - 10
    while waiting or engine.has_work:
        if waiting and random.random() < 0.5:
            stream = random.choice(list(waiting))
            count = random.choice([0, 1, 1, 2, 5, 20])
            batch, waiting[stream] = waiting[stream][:count], waiting[stream][count:]
            watermark = min([UNTIL] + [event.time for event in waiting[stream]]) - random.choice([0, 0, 1, 7])
            engine.push(stream, _rows(batch), watermark)
            if watermark == UNTIL:
                del waiting[stream]
        else:
            given = engine.run(random.choice([1, 1, 2, 3, 1000]))
            assert all(time >= promised for time in given.times)
            results += [(time, *row) for time, row in zip(*given, strict=True)]
        promised = max(promised, engine.watermark_us)
        if random.random() < 0.2:
            held = engine.held
            engine = query.restore(engine.snapshot())
            assert engine.held == held
    return results


def _exactly(results):
    # The last watermark lets the tick and expiries at UNTIL through, which the naive walk stops short of.
    return [repr(result) for result in results if result[0] < UNTIL]


@pytest.mark.parametrize("kind", generators.KINDS)
def test_generated_queries_agree_with_a_naive_recomputation(kind, monkeypatch):
    # Scaled down with the batches, so that rows stay gathered between runs.
    monkeypatch.setattr("cep.ccl.runtime.results._SMALL_BATCH", 2)
    monkeypatch.setattr("cep.ccl.runtime.results._MAX_GATHERED_ROWS", 12)
    # Likewise, so that windows of a few rows are packed.
    monkeypatch.setattr("cep.ccl.runtime.windows._MAX_UNPACKED_ROWS", 1)
    monkeypatch.setattr("cep.ccl.runtime.windows.ITEMS_IN_A_RECORD", 2)
    with_results = 0
    for seed in range(QUERIES_OF_EACH_KIND):
        random = Random(f"{kind} {seed}")
        described = generators.query(random, kind)
        events = generators.events(random, described)
        if random.random() < 0.7:
            events.sort(key=lambda event: event.time + random.choice([0, 0, 0, 3]))
        # The naive walk knows nothing of FROM, so its order must make no difference.
        text = generators.program(described, random.sample(described.sources, len(described.sources)))
        query = plan(text, streams="")
        expected = _exactly(Naive(described).run(events, START, UNTIL))
        assert _exactly(_at_once(query, events)) == expected, (seed, text)
        assert _exactly(_in_pieces(random, query, events)) == expected, (seed, text)
        with_results += bool(expected)
    assert with_results > QUERIES_OF_EACH_KIND / 2


def test_partitions_give_each_key_the_results_of_the_whole():
    split = 0
    for seed in range(2 * QUERIES_OF_EACH_KIND):
        random = Random(f"split {seed}")
        described = generators.query(random, "single")
        events, query = generators.events(random, described), plan(generators.program(described), streams="")
        if query.split_key is None:
            continue
        shares, split = [Share(index, 3) for index in range(3)], split + 1
        parts = [
            _at_once(query, [each for each in events if share[query.split_key((each.k, each.g, each.x))]])
            for share in shares
        ]
        whole = _at_once(query, events)
        assert sum(map(len, parts)) == len(whole), seed
        for part in parts:
            own = set(map(repr, part))
            assert list(map(repr, part)) == [each for each in map(repr, whole) if each in own], seed
    assert split > QUERIES_OF_EACH_KIND
