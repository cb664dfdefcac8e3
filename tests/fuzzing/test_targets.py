import pytest

from tests.fuzzing.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_target_holds_for_its_seeds_whole_and_cut_short(name):
    target, seeds = TARGETS[name]
    assert len(seeds()) > 10
    for seed in seeds():
        target(seed)
        target(seed[:-3])
