"""One generator for all viewers of the same snapshots."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NamedTuple

from pydantic import BaseModel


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
        self.news = asyncio.Event()
        self.task = asyncio.create_task(self._follow(frames))

    async def _follow(self, frames: Frames) -> None:
        try:
            async with aclosing(frames):
                async for frame in frames:
                    self.latest = Serialized.of(frame)
                    self.news.set()
                    self.news = asyncio.Event()
        except Exception as error:
            self.failure = error
            self.news.set()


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
                await source.news.wait()
            else:
                yield (sent := source.latest)
        raise source.failure
    finally:
        source.viewers -= 1
        if not source.viewers:
            source.task.cancel()
            if _sources.get(key) is source:
                del _sources[key]
