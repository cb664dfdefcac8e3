import pytest

from tests.fuzzing.targets import AREAS, targets_of


@pytest.mark.django_db
@pytest.mark.parametrize("area", AREAS)
def test_targets_hold_for_their_seeds_whole_and_cut_short(area):
    for target, seeds in targets_of(area).values():
        assert seeds()
        for seed in seeds():
            target(seed)
            target(seed[:-3])
