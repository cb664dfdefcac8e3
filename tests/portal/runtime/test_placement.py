import pytest

from portal.runtime.placement import one_to_give_up, share_of_free


def test_free_components_go_to_the_least_loaded():
    holders = {"a": "w1", "b": "w1", "c": None, "d": None, "e": None, "f": None}
    assert [share_of_free(worker, holders, ["w1", "w2"]) for worker in ("w1", "w2")] == [
        ["e"],
        ["c", "d", "f"],
    ]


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
    assert one_to_give_up("w1", holders, ["w1", "w2"], movable) == expected
