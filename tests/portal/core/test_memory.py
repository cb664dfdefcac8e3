import gc
import sys
import weakref

import pytest

from portal.core.memory import Tidier, expect_garbage


class Cycle:
    def __init__(self, blocks):
        self.itself, self.state = self, [object() for _ in range(blocks)]


@pytest.mark.parametrize(
    ("share", "is_expected", "is_freed"), [(0.01, False, False), (0.2, False, True), (0.01, True, True)]
)
def test_cycles_are_collected_once_the_heap_has_grown_or_a_component_has_ended(share, is_expected, is_freed):
    gc.disable()
    try:
        tidier = Tidier()
        tidier.tidy()
        cycle = weakref.ref(Cycle(int(sys.getallocatedblocks() * share)))
        if is_expected:
            expect_garbage()
        tidier.tidy()
        assert (cycle() is None) == is_freed
    finally:
        gc.enable()


def test_a_busy_process_collects_late_but_surely():
    gc.disable()
    try:
        tidier = Tidier()
        tidier.tidy()
        cycle, rounds = weakref.ref(Cycle(sys.getallocatedblocks() // 5)), 0
        while cycle() and rounds < 100:
            tidier.tidy(is_busy=True)
            rounds += 1
        assert rounds == 13
    finally:
        gc.enable()
