"""A cube's first partition hands the others their facts, which they count while it counts its own.

It is only a short cut: one that misses an announcement reads the logs.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from redis.exceptions import OutOfMemoryError

from bus.log import Position
from bus.redis.client import KEY_PREFIX
from portal.core.db.connections import shared_redis
from portal.metrics.models import Schema

_KEPT_SECONDS = 10
# Instead of a partition's index, where each needs all the facts.
EVERY_PARTITION = 0


class Announcement(msgspec.Struct):
    revision: str
    start: dict[str, Position]
    end: dict[str, Position]
    # The sound facts of all partitions.
    size: int

    def is_stored_by(self, positions: dict[str, Position]) -> bool:
        """Not if the first partition has crashed meanwhile, and its successor has got less far or found other logs."""
        return positions.keys() == self.end.keys() and all(
            positions[name][:2] == end[:2] and positions[name] >= end for name, end in self.end.items()
        )


def _key(row: Schema) -> str:
    return f"{KEY_PREFIX}cube-intake:1:{row.pk}"


def commits_channel(row: Schema) -> str:
    """Where the first partition tells the others that it has moved on, or is about to."""
    return f"{KEY_PREFIX}cube-commits:{row.pk}"


async def announce(row: Schema, announcement: Announcement, facts: Mapping[int, bytes]) -> None:
    # A full Redis may be waiting for this cube to move on.
    with suppress(OutOfMemoryError):
        async with shared_redis().pipeline() as commands:
            commands.delete(_key(row))
            fields: Any = {
                "head": msgspec.msgpack.encode(announcement),
                **{str(at): facts[at] for at in facts},
            }
            commands.hset(_key(row), mapping=fields)
            commands.expire(_key(row), _KEPT_SECONDS)
            commands.publish(commits_channel(row), "")
            await commands.execute()


async def announced(row: Schema, index: int, start: dict[str, Position]) -> tuple[Announcement, bytes] | None:
    """With that partition's facts, if they follow on its positions."""
    head: Any = await shared_redis().hget(_key(row), "head")
    announcement = msgspec.msgpack.decode(head, type=Announcement) if head else None
    if not announcement or (announcement.revision, announcement.start) != (row.revision, start):
        return None
    found: Any = await shared_redis().hmget(_key(row), ["head", str(index), str(EVERY_PARTITION)])
    return (announcement, found[1] or found[2]) if found[0] == head else None
