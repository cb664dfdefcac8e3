import asyncio
from collections.abc import Coroutine
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


async def _end(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def together(*parts: Coroutine[Any, Any, Any]) -> None:
    """Runs them until all have ended, or one fails. Unlike a task group, it raises that failure as it is."""
    tasks = list(map(asyncio.create_task, parts))
    try:
        await asyncio.gather(*tasks)
    finally:
        await _end(*tasks)


async def accompanied(work: Coroutine[Any, Any, T], *companions: Coroutine[Any, Any, NoReturn]) -> T:
    """The companions run for as long as the work does. A failure of any ends all."""
    working = asyncio.create_task(work)
    tasks: list[asyncio.Task[Any]] = [*map(asyncio.create_task, companions), working]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        result: T = next(each for each in tasks if each.done()).result()
        return result
    finally:
        await _end(*tasks)
