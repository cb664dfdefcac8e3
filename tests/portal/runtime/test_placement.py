import pytest

from portal.runtime.component import DesiredComponent, Pin
from portal.runtime.leases import WorkerRecord
from portal.runtime.workers.placement import Placement


def placement(holders, workers="w1 w2", **settings):
    """A worker's zone, host and storage are the first letter of its name."""
    records = {
        name: WorkerRecord(name, name, 0, name[0], 0, zone=name[0], storage=name[0])
        for name in workers.split()
    }
    return Placement(
        {key: DesiredComponent("kind", key, "", **settings) for key in holders}, holders, records
    )


def test_free_components_go_to_the_least_loaded():
    found = placement({"a": "w1", "b": "w1", "c": None, "d": None, "e": None, "f": None})
    assert [found.share_of_free(worker) for worker in ("w1", "w2")] == [["e"], ["c", "d", "f"]]


@pytest.mark.parametrize(
    "others", [{}, {"x:1": "w2"}, {"x:1": "w2", "x:2": "w2"}], ids=["ahead", "even", "behind"]
)
def test_an_adapter_starts_apart_from_its_bridge_and_the_loads_stay_even(others):
    holders = {"bridge:a": "w1", "adapter:in": None, "stream:S": None} | others
    wanted = {key: DesiredComponent(*key.split(":"), "") for key in holders}
    wanted["adapter:in"] = wanted["adapter:in"]._replace(busy_with="bridge:a")
    found = Placement(wanted, holders, placement({})._workers)
    assert [found.share_of_free(worker) for worker in ("w1", "w2")] == [["stream:S"], ["adapter:in"]]


def test_buses_added_one_by_one_spread_their_bridges_and_keep_archivers_apart():
    workers, wanted, holders = placement({})._workers, {}, {}
    for bus in "ab":
        wanted |= {f"{kind}:{bus}": DesiredComponent(kind, bus, "") for kind in ("bridge", "rolling")}
        found = Placement(wanted, dict.fromkeys(wanted) | holders, workers)
        holders |= {key: worker for worker in workers for key in found.share_of_free(worker)}
    assert holders == {"bridge:a": "w1", "rolling:a": "w2", "bridge:b": "w2", "rolling:b": "w1"}


@pytest.mark.parametrize(
    ("holders", "movable", "expected"),
    [
        pytest.param({"a": "w1", "b": "w1"}, "ba", "b", id="two-ahead"),
        pytest.param({"a": "w1", "b": "w1", "c": "w2"}, "ab", None, id="one-ahead"),
        pytest.param({"a": "w1", "b": "w1", "c": None}, "ab", None, id="one-is-on-its-way"),
        pytest.param({"a": "w1", "b": "w1"}, "", None, id="none-may-move"),
    ],
)
def test_worker_gives_one_up_only_to_even_the_loads(holders, movable, expected):
    assert next(placement(holders).to_give_up("w1", movable), None) == expected


def test_replicas_spread_over_zones_and_never_share_a_worker():
    found = placement(dict.fromkeys("abcd"), "e1 e2 w1", group="g")
    assert [found.share_of_free(worker) for worker in ("e1", "w1", "e2")] == [["a"], ["b"], ["c"]]
    assert next(placement({"a": "e1", "b": "e2"}, "e1 e2 w1", group="g").to_give_up("e2", "b"), None) == "b"
    assert next(placement({"a": "e1", "b": "w1"}, "e1 e2 w1", group="g").to_give_up("w1", "b"), None) is None


def test_preferred_worker_gets_it_and_a_pinned_one_stays_with_its_storage():
    assert next(placement({"a": "w1"}, prefers="w2").to_give_up("w1", "a"), None) == "a"
    pinned = placement({"a": None}, "e1 w1", pin=Pin("w", "an old container"))
    assert (pinned.share_of_free("w1"), pinned.may_run("e1", "a")) == (["a"], False)
    assert not placement({"a": None}, pin=Pin("", "w")).has_room_for("a")


def test_partitions_spread_over_workers_whatever_the_loads_and_a_leaving_worker_gets_none():
    wanted = [DesiredComponent("cube", "c", "", part=part) for part in "12"] + [
        DesiredComponent("kind", key, "") for key in "xyz"
    ]
    holders = {"cube:c": "w1", "cube:c/2": None, "kind:x": "w2", "kind:y": "w2", "kind:z": "w2"}
    records = {name: WorkerRecord(name, name, 0, "", 0) for name in ("w1", "w2")}
    assert Placement({each.id: each for each in wanted}, holders, records).share_of_free("w2") == ["cube:c/2"]
    records["w2"].is_leaving = True
    assert Placement({each.id: each for each in wanted}, holders, records).share_of_free("w1") == ["cube:c/2"]


def test_standby_runs_beside_its_component_and_never_with_it():
    wanted = [
        DesiredComponent("bridge", "b", ""),
        DesiredComponent("standby", "b", "", stands_by_for="bridge:b"),
    ]

    def placed(bridge, standby, workers="w1 w2"):
        holders = {"bridge:b": bridge, "standby:b": standby}
        return Placement({each.id: each for each in wanted}, holders, placement({}, workers)._workers)

    assert [placed(None, None).share_of_free(each) for each in ("w1", "w2")] == [["bridge:b"], []]
    assert placed("w2", None, "e1 w1 w2").share_of_free("e1") == ["standby:b"]
    assert not placed("w1", None, "w1").has_room_for("standby:b")
    assert placed("w1", "w2", "w1 w2 w3").best_other("w1", "bridge:b") == "w3"
    assert placed("w1", "w2").best_other("w1", "bridge:b") == "w2"


def test_a_cube_starts_apart_from_its_adapter_and_another_component_evens_the_loads():
    holders = {"bridge:a": "w1", "stream:S": "w1", "adapter:in": "w2", "cube:C": None}
    wanted = {key: DesiredComponent(*key.split(":"), "") for key in holders}
    wanted["cube:C"] = wanted["cube:C"]._replace(busy_with="adapter:in")
    workers = placement({})._workers
    assert Placement(wanted, holders, workers).share_of_free("w1") == ["cube:C"]
    started = Placement(wanted, holders | {"cube:C": "w1"}, workers)
    assert next(started.to_give_up("w1", ["cube:C", "stream:S"])) == "stream:S"
