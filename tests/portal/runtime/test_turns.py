import pytest

from portal.runtime.turns import BatchPacer


@pytest.mark.parametrize(
    ("asked_at", "turns"),
    [
        pytest.param([10, 11, 12], [10, 11, 12], id="alone"),
        pytest.param([10, 10, 10], [10, 10.25, 10.5], id="three-at-once"),
        pytest.param([10] * 7 + [12], [10, 10.25, 10.5, 10.75, 11, 11, 11, 12], id="past-the-longest-wait"),
    ],
)
def test_busy_components_take_turns(asked_at, turns):
    pacer = BatchPacer(batches_per_second=4, longest_seconds=1)
    assert list(map(pacer.next_turn, asked_at)) == turns
