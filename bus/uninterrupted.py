"""A step that a stop must not cut in half, such as sending a batch and storing that it was sent."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from bus.log import FencedError

T = TypeVar("T")

logger = logging.getLogger(__name__)

# How long a stop waits for a step. Docker allows a whole worker ten seconds.
GRACE_SECONDS = 3.0


async def uninterrupted(step: Coroutine[Any, Any, T]) -> T:
    """Cancelling takes effect once the step has ended. One that outlasts the grace is cancelled too."""
    task = asyncio.create_task(step)
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        await _finish(task)
        raise
    return task.result()


async def _finish(task: asyncio.Task[Any]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while not task.done():
        if (seconds := deadline - time.monotonic()) <= 0:
            task.cancel()
        with suppress(asyncio.CancelledError):  # a stop is asked for again and again
            await asyncio.wait([task], timeout=seconds if seconds > 0 else 1)
    # Being fenced is a usual reason for the stop.
    if task.cancelled():
        logger.warning("A stop cut a step short after %g s, so what it sent may be sent again", GRACE_SECONDS)
    elif (error := task.exception()) and not isinstance(error, FencedError):
        logger.warning("The last step before a stop failed: %s", error)
