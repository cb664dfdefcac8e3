"""System.INCREASE and System.RATE, through a cube's transactions."""

from collections import defaultdict
from itertools import pairwise
from random import Random

import pytest

from bus.times import format_time, to_datetime
from cep.metrics.memory import MemoryCube
from cep.metrics.schema import SchemaError
from cep.metrics.xml.reader import read_schema
from portal.metrics.cubes.partition_store import PendingFacts
from portal.metrics.models import SetAsideFact
from portal.metrics.queries.view import read_view
from portal.metrics.schemas import ViewParams
from tests.support.areas.cubes import at, count, open_cube, plan_of
from tests.support.configuration import ADMIN
from tests.support.metrics import calls_xml, hierarchy, measurement

pytestmark = pytest.mark.django_db

COUNTERS = "".join(
    measurement(name, function, PARAM1="duration_us", METER="pod")
    for name, function in (("Used", "INCREASE"), ("Flow", "RATE"))
)
RETAINED = '<retention-policy type="fact" period="100" unit="YEAR"/>'


def xml(measurements=("Used", "Flow")):
    return calls_xml("S", hierarchy("H", ("service", "hours", "minutes"), measurements), COUNTERS + RETAINED)


def view(**params):
    span = {"since": format_time(at(0)), "until": format_time(at(3600))}
    return read_view(ADMIN, ViewParams(hierarchy="S/C/H", level="minutes", **span, **params))


def test_no_use_is_lost_at_a_restart_or_a_border_and_meters_add_up():
    plan_of(metrics=[{"schema": xml()}])
    count(open_cube(), (0, "a", "p", 100), (30, "a", "p", 104), (0, "a", "q", 7000))
    count(open_cube(), (60, "a", "p", 2), (90, "a", "p", 5), (70, "a", "p", None), (90, "a", "q", 7090))
    shown = view(path=['"a"'], ascending=True)
    assert [row.values["Used"] for row in shown.rows] == [4, 95]
    assert shown.total == {"Used": 99, "Flow": pytest.approx(1.1)}


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_arrival_and_a_later_fill_give_the_same(seed):
    random, facts, expected = Random(seed), [], defaultdict(int)
    for pod in "pq":
        total = 1000
        for number, second in enumerate(sorted(random.sample(range(600), 150))):
            used = random.randrange(20) if number else 0
            total = used if number and total > 20 and random.random() < 0.1 else total + used
            facts.append((to_datetime(at(second)), "a", pod, total))
            expected[second // 60] += used
    random.shuffle(facts)
    plan_of(metrics=[{"schema": xml(["Hits"])}])
    store, memory = open_cube(), MemoryCube(read_schema(xml()))
    for start, end in pairwise(range(0, 301, 25)):
        if start == 100:
            plan_of(metrics=[{"schema": xml(["Hits", "Used", "Flow"])}])
            store = open_cube()
        store.commit(PendingFacts(facts[start:end]))
        memory.add(facts[start:end])
    in_order = MemoryCube(read_schema(xml()))
    in_order.add(sorted(facts))
    minutes = [each["values"] for each in in_order.results() if each["level"] == "minutes"]
    assert [each["Used"] for each in minutes] == [expected[each] for each in range(10)]
    assert list(memory.results()) == list(in_order.results())
    rows = view(path=['"a"'], ascending=True).rows
    assert [{name: row.values[name] for name in ("Used", "Flow")} for row in rows] == minutes


def test_a_reading_among_forgotten_ones_is_set_aside(monkeypatch):
    monkeypatch.setattr("cep.metrics.meters.MAX_READINGS", 10)
    plan_of(metrics=[{"schema": xml()}])
    store = open_cube()
    store.commit(PendingFacts([(to_datetime(at(n)), "a", "p", n) for n in range(10, 210, 2)]))
    count(store, (51, "a", "p", 51), (4, "a", "p", 4), (205, "a", "p", 205))
    assert view().total["Used"] == 204
    assert "BUSBOARD_MAX_METER_READINGS" in SetAsideFact.objects.get().reason


@pytest.mark.parametrize("others", ["", hierarchy("Each", ("service", "pod"), ["Used"])])
def test_a_hierarchy_that_would_mix_meters_is_refused(others):
    mixed = hierarchy("H", ("service", "hours") if others else ("hours",), ["Used"])
    with pytest.raises(SchemaError, match='name="METER"'):
        read_schema(calls_xml("S", mixed + others, measurement("Used", "INCREASE", PARAM1="duration_us")))
