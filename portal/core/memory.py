"""Giving back the memory that a burst or a failure has left behind."""

import ctypes
import gc
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_PAUSE_SECONDS = 10
_UNWINDING_SECONDS = 0.1
# A full collection stops every thread, so a heap that stays as it is gets none.
_GROWTH = 1.1
# A web process with thousands of sockets would stand still for a third of a second, so it waits a while for a lull.
_BUSY_CORES, _MOST_POSTPONED = 0.4, 12
# Only glibc has it, and only glibc needs it: it keeps freed memory in each thread's own arena.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
_garbage_expected = threading.Event()


def expect_garbage() -> None:
    """For when something large has ended. The heap need not grow afterwards, so nothing else would tell."""
    _garbage_expected.set()


def release_arrow_memory() -> None:
    """Arrow's pool keeps what each thread has freed, until that thread itself gives it back."""
    # It is large, so this does not load it. Another thread may be doing so.
    if default_pool := getattr(sys.modules.get("pyarrow"), "default_memory_pool", None):
        default_pool().release_unused()


class Tidier:
    """A traceback ties a failed component's whole state into a cycle, which Python may not look at for hours."""

    def __init__(self) -> None:
        self._fewest_blocks = sys.getallocatedblocks()
        self._postponed = 0

    def tidy(self, *, is_busy: bool = False) -> None:
        blocks = sys.getallocatedblocks()
        has_grown = blocks > self._fewest_blocks * _GROWTH
        self._postponed = self._postponed + 1 if has_grown and is_busy else 0
        if (has_grown and not 0 < self._postponed <= _MOST_POSTPONED) or _garbage_expected.is_set():
            self._postponed = 0
            _garbage_expected.clear()
            gc.collect()
            self._fewest_blocks = sys.getallocatedblocks()
        else:
            self._fewest_blocks = min(self._fewest_blocks, blocks)
        if _malloc_trim:
            _malloc_trim(ctypes.c_size_t(0))


@contextmanager
def memory_kept_tidy(*, waits_for_lull: bool = False) -> Iterator[None]:
    tidier, ended = Tidier(), threading.Event()

    def keep_tidy() -> None:
        while not ended.is_set():
            cpu_seconds = time.process_time()
            # Before the component is back, so that its new state takes the place of the old.
            _garbage_expected.wait(_PAUSE_SECONDS)
            if not ended.wait(_UNWINDING_SECONDS):
                began = time.thread_time()
                tidier.tidy(
                    is_busy=waits_for_lull
                    and time.process_time() - cpu_seconds > _BUSY_CORES * _PAUSE_SECONDS
                )
                # Components may end one after another, and collecting must not take over.
                ended.wait(4 * (time.thread_time() - began))

    threading.Thread(target=keep_tidy, name="memory", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
