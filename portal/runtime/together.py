import asyncio
from collections.abc import Coroutine
from typing import Any


async def together(*parts: Coroutine[Any, Any, Any]) -> None:
    """Runs them until all have ended, or one fails. Unlike a task group, it raises that failure as it is."""
    tasks = list(map(asyncio.create_task, parts))
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
