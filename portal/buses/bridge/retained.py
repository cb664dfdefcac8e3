"""What a bridge or a program has had of the broker's retained values, kept for the worker after it."""

from collections.abc import Mapping
from typing import Any

import msgspec
from redis.asyncio import Redis

from bus.log import Fence
from bus.log.entries import script_refusals
from bus.redis.client import KEY_PREFIX, lua

_STORE = lua("portal.buses.bridge", "store_retained")
_RECORDS_PER_CALL = 2000
# In a checkpoint, the key of a broker session's state. No subject is empty.
_SESSION = ""


def retained_key(owner: str) -> str:
    return f"{KEY_PREFIX}retained:1:{owner}"


def as_checkpoint(changes: Mapping[str, bytes], session: bytes = b"") -> bytes:
    """Changes commit with their messages in this form, so a crash before `store` doubles nothing."""
    return msgspec.msgpack.encode({**changes, _SESSION: session} if session else changes)


def session_in(checkpoint: bytes | None) -> bytes:
    return _read(checkpoint).get(_SESSION, b"")


def _read(checkpoint: bytes | None) -> dict[str, bytes]:
    return msgspec.msgpack.decode(checkpoint, type=dict[str, bytes]) if checkpoint else {}


class RetainedStore:
    def __init__(self, owner: str, redis: Redis, fence: Fence) -> None:
        self._key, self._redis, self._fence = retained_key(owner), redis, fence
        self._store = redis.register_script(_STORE)

    async def recover(self, checkpoint: bytes | None) -> dict[str, bytes]:
        await self.store(
            {subject: each for subject, each in _read(checkpoint).items() if subject != _SESSION}
        )
        found: Any = self._redis.hscan_iter(self._key, count=_RECORDS_PER_CALL)
        return {subject.decode(): record async for subject, record in found}

    async def clear(self) -> None:
        await self._redis.unlink(self._key)

    async def store(self, changes: Mapping[str, bytes]) -> None:
        flat = [part for change in changes.items() for part in change]
        for start in range(0, len(flat), 2 * _RECORDS_PER_CALL):
            some: list[Any] = flat[start : start + 2 * _RECORDS_PER_CALL]
            with script_refusals():
                await self._store([self._key, self._fence.key], [self._fence.epoch, *some])
