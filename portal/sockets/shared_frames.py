"""One generator for all viewers of the same snapshots."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import NamedTuple

from pydantic import BaseModel

# Thousands of viewers at once would hold up every feed of the process.
_WOKEN_AT_ONCE, _BETWEEN_WAKES_SECONDS = 40, 0.03


class Serialized(NamedTuple):
    """A frame that is written once, and sent to many."""

    json: str

    @classmethod
    def of(cls, frame: "BaseModel | Serialized") -> "Serialized":
        return frame if isinstance(frame, Serialized) else cls(frame.model_dump_json())


Frames = AsyncGenerator[BaseModel | Serialized]


class _Source:
    def __init__(self, frames: Frames) -> None:
        self.viewers = 0
        self.latest: Serialized | None = None
        self.failure: Exception | None = None
        # Those who have had the latest frame, and those who wait for their turn to get it.
        self._served, self._due = deque[asyncio.Future[None]](), deque[asyncio.Future[None]]()
        self._next_turn: asyncio.TimerHandle | None = None
        self.task = asyncio.create_task(self._follow(frames))

    async def _follow(self, frames: Frames) -> None:
        try:
            async with aclosing(frames):
                async for frame in frames:
                    self.latest = Serialized.of(frame)
                    self._announce()
        except Exception as error:
            self.failure = error
            self._announce()

    async def news(self) -> None:
        self._served.append(waiter := asyncio.get_running_loop().create_future())
        try:
            await waiter
        except asyncio.CancelledError:
            with suppress(ValueError):
                self._served.remove(waiter)
            raise

    def _announce(self) -> None:
        self._due += self._served
        self._served.clear()
        if not self._next_turn:
            self._wake_some()

    def _wake_some(self) -> None:
        for _ in range(min(len(self._due), _WOKEN_AT_ONCE)):
            if not (waiter := self._due.popleft()).done():
                waiter.set_result(None)
        loop = asyncio.get_running_loop()
        self._next_turn = loop.call_later(_BETWEEN_WAKES_SECONDS, self._wake_some) if self._due else None


_sources: dict[object, _Source] = {}


async def shared_frames(key: object, start: Callable[[], Frames]) -> Frames:
    """Each viewer gets the latest frame whenever it has room for one."""
    if key not in _sources or _sources[key].failure:
        _sources[key] = _Source(start())
    source, sent = _sources[key], None
    source.viewers += 1
    try:
        while not source.failure:
            if source.latest is None or source.latest is sent:
                await source.news()
            else:
                yield (sent := source.latest)
        raise source.failure
    finally:
        source.viewers -= 1
        if not source.viewers:
            source.task.cancel()
            if _sources.get(key) is source:
                del _sources[key]
