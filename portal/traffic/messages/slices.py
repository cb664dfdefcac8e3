"""Filtering on the web process's event loop, without keeping its other viewers waiting."""

import asyncio
import time
from collections.abc import Callable, Sequence

from bus.message import Message

Select = Callable[[Sequence[Message]], Sequence[int]]

_SLICE_SECONDS = 0.005


async def select_in_slices(select: Select, messages: Sequence[Message]) -> Sequence[int]:
    if isinstance(select(()), range):  # nothing is filtered
        return range(len(messages))
    indexes: list[int] = []
    # One small compressed message can be as much work as a whole batch.
    start, size = 0, 1
    while start < len(messages):
        began = time.perf_counter()
        indexes += [start + index for index in select(messages[start : start + size])]
        start += size
        spent = time.perf_counter() - began
        if spent > _SLICE_SECONDS:
            # Merely yielding would give the others one step each, and a request takes dozens.
            await asyncio.sleep(spent / 2)
        else:
            size *= 4 if spent < _SLICE_SECONDS / 4 else 1
    return indexes
