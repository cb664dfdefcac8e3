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
