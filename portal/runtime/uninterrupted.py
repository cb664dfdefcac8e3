"""A write that a component's stop must not cut in half."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from bus.log import FencedError

logger = logging.getLogger(__name__)


async def uninterrupted(storing: Coroutine[Any, Any, None]) -> None:
    """Cancelling ends the wait and not the write. Unlike a shield, it still hears how the write ends."""
    task = asyncio.create_task(storing)
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        task.add_done_callback(_log_failure)
        raise
    task.result()


def _log_failure(task: asyncio.Task[None]) -> None:
    error = None if task.cancelled() else task.exception()
    # Being fenced is the usual reason for the stop.
    if error and not isinstance(error, FencedError):
        logger.warning("A stopped component could not store how far it is: %s", error)
