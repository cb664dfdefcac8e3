"""Sharing a worker's event loop by time."""

import asyncio
import time

_TURN_SECONDS = 0.005

_turn_ends = 0.0


async def end_turn_if_due() -> None:
    """A reader that yielded after every small batch would, on a busy loop, get fewer turns than batches."""
    global _turn_ends
    if time.monotonic() > _turn_ends:
        await asyncio.sleep(0)
        _turn_ends = time.monotonic() + _TURN_SECONDS


class BatchPacer:
    """A batch costs far more than a message. So the more of a process's components are busy, the longer each waits."""

    def __init__(self, *, batches_per_second: int, longest_seconds: float) -> None:
        self._apart_seconds, self._longest_seconds = 1 / batches_per_second, longest_seconds
        self._free_at = 0.0

    def next_turn(self, now: float) -> float:
        """Books the time of the caller's next batch."""
        turn = min(max(self._free_at, now), now + self._longest_seconds)
        self._free_at = turn + self._apart_seconds
        return turn
