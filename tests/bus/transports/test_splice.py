from collections import Counter
from random import Random

import pytest

from bus.transports.splice import Splice


@pytest.mark.parametrize("kinds", [1, 3, 10_000])
def test_bounds_hold_the_truth_at_every_turn_and_meet_in_a_lull(kinds):
    for seed in range(50):
        random = Random(seed)
        stream = [b"%d" % random.randrange(kinds) for _ in range(400)]
        theirs = begins = random.randrange(20)
        now = ours = begins + random.randrange(20)
        splice, early = Splice(stream[:ours]), Counter(stream[:begins])
        for is_lull in [False] * 20 + [True]:
            now += 0 if is_lull else random.randrange(1, 5)
            splice.add_theirs(stream[theirs : (theirs := now)])
            now += 0 if is_lull else random.randrange(1, 5)
            splice.add_ours(stream[ours : (ours := now)])
            assert splice.early() <= early
            assert (early - splice.early()).total() <= splice.doubt
            assert splice.doubt or splice.early() == early
        assert (splice.early(), splice.doubt) == (early, 0)


def test_unbroken_stream_of_equal_messages_stays_in_doubt():
    splice = Splice([b"x"] * 10)
    for theirs in (6, 2, 2):
        splice.add_theirs([b"x"] * theirs)
        splice.add_ours([b"x"] * 2)
    assert (splice.early(), splice.doubt) == ({b"x": 4}, 2)


def test_late_copy_overturns_a_finding():
    splice = Splice([b"x"])
    for theirs, early in (([], 1), ([b"x"], 0)):
        splice.add_theirs(theirs)
        splice.add_ours([])
        assert (splice.early()[b"x"], splice.doubt) == (early, 0)
