"""State that is carried to a changed statement gives the results of one that had run all along."""

import copy
from random import Random

import pytest

from cep.ccl import Succession, merged
from cep.columns import Rows
from cep.shares import Share
from tests.cep.ccl import generators
from tests.cep.ccl.driver import SECOND, drain, plan
from tests.cep.ccl.generators import START, UNTIL
from tests.cep.ccl.naive import SCHEMA

NAMES = {name: {column: column for column in "kgx"} for name in "ABC"}


def _feed(engine, query, events, row_of, watermark, share=None):
    for stream in query.inputs:
        own = [each for each in events if each.stream == stream]
        rows = Rows([each.time for each in own], list(map(row_of, own)))
        engine.push(stream, rows if share is None else share.of_rows(rows, query.split_key), watermark)
    return drain(engine)


def _shares(random, query):
    count = random.choice([1, 2, 3]) if query.split_key else 1
    return [Share(index, count) for index in range(count)] if count > 1 else [None]


def _plain(event):
    return event.k, event.g, event.x


def _across(random, old, new, events, names=NAMES, row_of=_plain):
    """The succession, the time of the change, and the results before and after it."""
    cut = random.randint(START, 15)
    read = [each for each in events if each.time < cut + random.choice([0, 0, 4])]
    rest = [each for each in events if not any(each is other for other in read)]
    before, contents = [], []
    for share in _shares(random, old):
        engine = old.start()
        before += _feed(engine, old, read, _plain, cut, share)
        contents.append(engine.contents())
    succession, after = Succession(old, new, names), []
    carried = succession.carry(merged(contents))
    for share in _shares(random, new):
        engine = new.restore(new.adopt(carried, share).snapshot())
        after += _feed(engine, new, rest, row_of, UNTIL, share)
    return succession, cut, before, after, read + rest


def _texts(results):
    return sorted(map(repr, results))


@pytest.mark.parametrize("kind", generators.KINDS)
def test_other_columns_and_partitions_change_no_result(kind):
    """A column is added in front, and the others are reordered; g becomes a float, and x is renamed."""
    names = {name: {"k": "k", "g": "g", "x": "y"} for name in "ABC"}
    for seed in range(25):
        random = Random(f"columns {kind} {seed}")
        described = generators.query(random, kind)
        text = generators.program(described)
        changed = text.replace(SCHEMA, "SCHEMA (new BLOB, y FLOAT, g FLOAT, k STRING)").replace(".x", ".y")
        old, new = plan(text, streams=""), plan(changed, streams="")

        def row_of(event):
            return b"", event.x, event.g and float(event.g), event.k

        succession, _, before, after, events = _across(
            random, old, new, generators.events(random, described), names, row_of
        )
        assert (succession.risks, succession.remarks) == (0, []), (seed, text)
        whole = _feed(old.start(), old, events, _plain, UNTIL)
        assert _texts(map(_with_floats, before + after)) == _texts(map(_with_floats, whole)), (seed, text)


def _with_floats(result):
    return [float(each) if type(each) is int else each for each in result]


def _edited(random, described, kind):
    other, edited = generators.query(random, kind), copy.deepcopy(described)
    aliases = [source.alias for source in described.sources if not source.is_absent]
    match random.choice(["items", "where", "keep", "keys", "interval"]):
        case "items" if described.is_aggregated:
            edited.items = [generators.random_aggregate(random, aliases, kind == "single") for _ in range(2)]
        case "where" if (more := generators.where(random, aliases)) and " OR " not in more.text:
            edited.where = (
                more._replace(text=f"({described.where.text}) AND {more.text}") if described.where else more
            )
        case "keep" if kind != "pattern" and other.sources[0].window and described.sources[0].window:
            window = described.sources[0].window
            changed = random.choice([window._replace(size=random.randint(1, 4)), other.sources[0].window])
            edited.sources[0] = edited.sources[0]._replace(window=changed._replace(is_named=window.is_named))
        case "keys":
            edited.keys = [(aliases[0], name) for _, name in other.keys]
        case "interval" if kind == "pattern":
            edited.within = other.within
    return edited


@pytest.mark.parametrize("kind", generators.KINDS)
def test_what_is_kept_without_a_remark_gives_the_results_of_the_new_statement(kind):
    compared = 0
    for seed in range(60):
        random = Random(f"edits {kind} {seed}")
        described = generators.query(random, kind)
        # What is muted or used up, and what waits for a tick, follows from the results that were given.
        described.output, described.is_once = None, False
        texts = generators.program(described), generators.program(_edited(random, described, kind))
        old, new = (plan(text, streams="") for text in texts)
        succession, cut, _, after, events = _across(random, old, new, generators.events(random, described))
        if texts[0] != texts[1] and not (succession.risks or succession.remarks):
            whole = _feed(new.start(), new, events, _plain, UNTIL)
            later = ([each for each in results if each[0] > cut] for results in (after, whole))
            assert _texts(next(later)) == _texts(next(later)), (seed, texts)
            compared += 1
    assert compared > 5


EVENTS = [(1, "a", 1.0), (2, "a", 6.0), (3, "b", 8.0)]
COUNT = "SELECT COUNT(*) FROM A KEEP 1 HOUR"
ABSENT = "SELECT A.k FROM A, B MATCHING [1 HOUR: A, !B] ON A.k = B.k"


def _changed(old, new):
    """The losses and remarks, and the results from the change at 10 s up to 12 s, with one more row at 11 s."""
    old, new = plan(old), plan(new)
    engine = old.start()
    for stream in old.inputs:
        own = EVENTS * (stream == "A")
        engine.push(stream, Rows([each[0] * SECOND for each in own], [each[1:] for each in own]), 10 * SECOND)
    drain(engine)
    succession = Succession(old, new, {name: {"k": "k", "x": "x"} for name in "ABC"})
    said = [each.text for each in succession.losses(engine.contents())] + succession.remarks
    engine = new.adopt(succession.carry(engine.contents()))
    for stream in new.inputs:
        engine.push(stream, Rows([11 * SECOND], [("a", 7.0)]) if stream == "A" else Rows([], []), 12 * SECOND)
    return said, [(time // SECOND, *values) for time, *values in drain(engine)]


@pytest.mark.parametrize(
    ("old", "new", "said", "results"),
    [
        (COUNT, "select sum(x), count(*) from A keep 60 minutes -- more", [], [(11, 22.0, 4)]),
        (COUNT, f"{COUNT} WHERE x > 5", [], [(10, 2), (11, 3)]),
        (f"{COUNT} WHERE x > 5", f"{COUNT} WHERE x IN (7, 8)", [], [(10, 1), (11, 2)]),
        (
            f"{COUNT} WHERE x > 5",
            f"{COUNT} WHERE x >= 5",
            ["2 rows in its window on A, because WHERE now accepts rows that it did not keep"],
            [(11, 1)],
        ),
        (COUNT, "SELECT COUNT(*) FROM A KEEP 8 SECONDS", [], [(10, 1), (11, 0), (11, 1)]),
        (
            COUNT,
            "SELECT COUNT(*) FROM A",
            ["its window on A keeps its rows, and grows from there"],
            [(11, 4)],
        ),
        (COUNT, "SELECT k, COUNT(*) FROM A KEEP 1 HOUR GROUP BY k", [], [(11, "a", 3)]),
        (
            COUNT,
            "SELECT k FROM A",
            ["3 rows in its window on A, because it no longer keeps rows"],
            [(11, "a")],
        ),
        (f"{COUNT} OUTPUT EVERY 1 HOUR", f"{COUNT} OUTPUT EVERY 6 SECONDS", [], [(12, 4)]),
        (COUNT, "SELECT SECOND(MIN($time)), RATE(x) FROM A KEEP 1 HOUR", [], [(11, 1, 1.4)]),
        ("SELECT RATE(x) FROM A KEEP 1 HOUR", "SELECT INCREASE(x) FROM A KEEP 1 HOUR", [], [(11, 14.0)]),
        ("SELECT RATE(x) FROM A", "SELECT COUNT(*), RATE(x) FROM A", [], [(11, 4, 1.4)]),
        (
            "SELECT COUNT(*) FROM A KEEP 9 ROWS",
            "SELECT COUNT($time) FROM A KEEP 9 ROWS",
            ["the rows now in its window on A have NULL for their time"],
            [(11, 1)],
        ),
        (f"{COUNT} OUTPUT EVERY 1 HOUR", COUNT, [], [(10, 3), (11, 4)]),
        (f"{COUNT} OUTPUT FIRST WITHIN 1 HOUR", f"{COUNT} OUTPUT FIRST WITHIN 1 MINUTE", [], []),
        ("SELECT SUM(x) FROM A", "SELECT COUNT(*), AVG(x) FROM A", [], [(11, 4, 5.5)]),
        (
            "SELECT MAX(x) FROM A GROUP BY k",
            "SELECT COUNT(*), MIN(x) FROM A GROUP BY k",
            [
                "the running MAX(x) of 2 groups, because it is no longer computed",
                "MIN(x) covers only the rows from now on",
            ],
            [(11, 3, 7.0)],
        ),
        (
            "SELECT COUNT(*) FROM A",
            "SELECT COUNT(*) FROM A GROUP BY k",
            ["the running totals of 1 group, because GROUP BY is another"],
            [(11, 1)],
        ),
        (ABSENT, ABSENT.replace("1 HOUR", "9 SECONDS"), [], [(10, "a"), (11, "a")]),
        (ABSENT, ABSENT.replace(".k", ".x"), ["3 pending matches, because the pattern is another"], []),
    ],
)
def test_change_keeps_what_it_can_and_counts_the_rest(old, new, said, results):
    assert _changed(old, new) == (said, results)
