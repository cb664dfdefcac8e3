"""What a page can subscribe to. An app declares its topics in its `topics` module.

A topic is a generator of frames. It is advanced only when the client has room for another frame,
so a slow client gets fewer and newer frames instead of a queue.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from portal.accounts.roles import Principal, Role
from portal.core.registry import Registry
from portal.sockets.shared_frames import Serialized, shared_frames

Frame = TypeVar("Frame", bound=BaseModel)
Frames = Callable[[Principal, Any], AsyncGenerator[BaseModel | Serialized]]
F = TypeVar("F", bound=Frames)


class NoParams(BaseModel):
    pass


@dataclass(frozen=True)
class Topic:
    params: type[BaseModel]
    frame: type[BaseModel]
    frames: Frames
    role: Role
    is_shared: bool
    admits_restricted: bool

    def open(self, principal: Principal, params: BaseModel) -> AsyncGenerator[BaseModel | Serialized]:
        if not self.is_shared:
            return self.frames(principal, params)
        key = (self.frames, principal.view, params.model_dump_json())
        return shared_frames(key, lambda: self.frames(principal, params))


_TOPICS = Registry[tuple[str, Topic]]("topics")


def topic(
    name: str,
    params: type[BaseModel],
    frame: type[BaseModel],
    role: Role = Role.VIEWER,
    *,
    shared: bool = False,
    admits_restricted: bool = False,
) -> Callable[[F], F]:
    """With `shared`, each frame replaces the one before, and is the same for all with the same access.

    `admits_restricted` is for a topic that applies a restricted role's limits to every frame.
    """

    def register(frames: F) -> F:
        _TOPICS.register((name, Topic(params, frame, frames, role, shared, admits_restricted)))
        return frames

    return register


@cache
def all_topics() -> dict[str, Topic]:
    return dict(_TOPICS)


async def every_second(read: Callable[[], Awaitable[Frame]]) -> AsyncGenerator[Frame]:
    while True:
        yield await read()
        await asyncio.sleep(1)


async def on_change(read: Callable[[], Awaitable[Frame]], pause_seconds: float = 1) -> AsyncGenerator[Frame]:
    """A frame that is slow to make is made less often, so that one viewer takes a tenth of a core at most."""
    sent = None
    while True:
        began = time.monotonic()
        frame = await read()
        spent = time.monotonic() - began
        if frame != sent:
            yield (sent := frame)
        await asyncio.sleep(max(pause_seconds, 9 * spent))
