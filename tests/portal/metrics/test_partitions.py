"""Facts that a cube's first partition deals out, and the pace at which a flood is stored."""

from random import Random
from types import SimpleNamespace

import pytest

from bus.log import Position
from bus.times import now_us, to_datetime
from portal.metrics.cubes import pace
from portal.metrics.cubes.follower import FollowerStore
from portal.metrics.cubes.intakes import EVERY_PARTITION, Announcement
from portal.metrics.cubes.partition_store import PendingFacts
from portal.metrics.cubes.store import CubeStore
from portal.metrics.queries.selection import Selection
from portal.metrics.services import METRIC_SCHEMAS
from tests.support.areas.cubes import at, plan_of
from tests.support.metrics import calls_xml, hierarchy

MEASURED = ["Hits", "Sum", "Dev", "Last", "P95"]
BY_SERVICE = hierarchy("S", ["service", "pod", "minutes"], MEASURED)
# A level above every key adds its facts up in one group when it is split, so a sum of floats may round otherwise.
BY_TIME = hierarchy("T", ["hours", "service"], ["Hits", "Max", "P95"])


def stored(name, hierarchies, count, batches):
    xml = calls_xml(name, hierarchies).replace('"LONG"', '"DOUBLE"')
    plan_of(metrics=[{"schema": xml, "partitions": count}])
    first = CubeStore(row := METRIC_SCHEMAS.named(name), 1)
    first.begin({"posted": Position(0, 1, 1)})
    others = [FollowerStore.open(row, index, row.revision, 1) for index in range(1, count)]
    for number, facts in enumerate(batches, 2):
        intake = PendingFacts(facts, positions={"posted": Position(0, 1, number)})
        announcement, dealt = first.deal(intake) if others else (None, {})
        counted = [
            each.count(announcement, dealt.get(each.index) or dealt[EVERY_PARTITION]) for each in others
        ]
        first.commit(intake)
        for other, own in zip(others, counted, strict=True):
            assert other.checkpoint.facts == first.checkpoint.facts
            other.store(own, announcement.end, first.checkpoint)
    nodes = {
        (level.hierarchy.path, level.name): Selection(level, record).changed_after(0)
        for level, record in first.levels.items()
    }
    return nodes, first.checkpoint.facts, first.checkpoint.set_aside, set(dealt)


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("hierarchies", "handed_to"),
    [
        pytest.param(BY_SERVICE + BY_TIME, {1, 2}, id="one-attribute"),
        pytest.param(BY_SERVICE + hierarchy("P", ["pod"], MEASURED), {EVERY_PARTITION}, id="two-attributes"),
    ],
)
def test_dealt_facts_give_the_nodes_of_a_whole_cube(hierarchies, handed_to):
    random, times = Random(1), [to_datetime(each) for each in (*map(at, range(200)), now_us() + 10**12)]
    batches = [
        [
            (
                random.choice([*times, None]),
                random.choice([*"abcdefg", None]),
                random.choice("pq"),
                random.choice([None, 1e18, random.random(), random.random()]),
            )
            for _ in range(size)
        ]
        for size in (300, 1, 300)
    ]
    batches.append([fact for fact in batches[0] if fact[0] in times[:-1]])  # none of these is rejected
    *whole, _ = stored("Whole", hierarchies, 1, batches)
    assert whole[2] > 0
    assert stored("Split", hierarchies, 3, batches) == (*whole, handed_to)


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        pytest.param({"posted": Position(0, 1, 9)}, True, id="as-announced"),
        pytest.param({"posted": Position(0, 1, 12)}, True, id="further"),
        pytest.param({"posted": Position(0, 1, 8)}, False, id="less-far"),
        pytest.param({"posted": Position(0, 2, 12)}, False, id="redis-lost-the-log"),
        pytest.param({"stream:1": Position(0, 1, 9)}, False, id="another-log"),
    ],
)
def test_announced_facts_are_stored_only_after_the_first_partition_has_stored_them(positions, expected):
    announcement = Announcement("", {"posted": Position(0, 1, 5)}, {"posted": Position(0, 1, 9)}, 4)
    assert announcement.is_stored_by(positions) is expected


@pytest.mark.parametrize(
    ("last_nodes", "looks", "lingers"),
    [
        pytest.param(40_000, [(0.0, 20)], False, id="few-facts"),
        pytest.param(40, [(0.0, 50_000)], False, id="few-nodes"),
        pytest.param(40_000, [(0.0, 5000), (0.9, 9000)], True, id="flood"),
        pytest.param(40_000, [(0.0, 5000), (0.1, 5000)], False, id="only-a-tick-since"),
        pytest.param(40_000, [(0.0, 5000), (1.0, 90_000)], False, id="a-second-at-most"),
    ],
)
def test_a_cube_lingers_only_while_a_costly_flood_goes_on(monkeypatch, last_nodes, looks, lingers):
    clock = SimpleNamespace(monotonic=lambda: 100.0)
    monkeypatch.setattr(pace, "time", clock)
    own = pace.Pace(levels=4)
    own.note_commit(last_nodes)
    for seconds, facts in looks:
        clock.monotonic = lambda seconds=seconds: 100 + seconds
        wait_ms = own.wait_ms(facts)
    assert bool(wait_ms) is lingers
