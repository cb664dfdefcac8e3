"""A statement's state in Redis: a list of its checkpoint and then the engine's chunks."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import Any

from redis.asyncio import Redis

from bus.log import Fence, Log, script_refusals
from bus.redis.client import lua
from portal.streams.log.checkpoints import QueryCheckpoint, decode_checkpoint
from portal.streams.log.keys import snapshot_key

_COMMIT = lua("portal.streams.queries", "commit_snapshot")
_DRAFT_SECONDS = 600
_CHUNKS_PER_READ = 8


async def delete_other_snapshots(redis: Redis, prefix: str, names: Collection[str]) -> None:
    """Those of statements that were removed from a query. Another partition may be writing a draft."""
    kept = {snapshot_key(name).encode() for name in names}
    async for key in redis.scan_iter(snapshot_key(f"{prefix}*"), count=1000):
        if key.partition(b":draft:")[0] not in kept:
            await redis.unlink(key)


class Snapshots:
    def __init__(self, redis: Redis, name: str, fence: Fence, logs: Mapping[int, Log]) -> None:
        """`logs` are the statement's inputs by stream id. They keep all that its snapshot does not cover."""
        self._redis = redis
        self._name = name
        self._fence = fence
        self._logs = logs
        self._key = snapshot_key(name)
        self._draft_key = f"{self._key}:draft:{fence.epoch}"

    async def load(self, fingerprint: str) -> tuple[QueryCheckpoint, list[bytes]] | None:
        stored: Any = await self._redis.lindex(self._key, 0)
        head = decode_checkpoint(stored, QueryCheckpoint)
        if head is None or head.fingerprint != fingerprint:
            return None
        chunks: list[Any] = []
        while more := await self._redis.lrange(self._key, len(chunks) + 1, len(chunks) + _CHUNKS_PER_READ):
            chunks += more
        return head, chunks

    async def store(self, head: QueryCheckpoint, chunks: Iterable[bytes]) -> None:
        await self._redis.unlink(self._draft_key)
        for chunk in chain([head.encode()], chunks):
            async with self._redis.pipeline() as pipeline:
                pipeline.rpush(self._draft_key, chunk)
                pipeline.expire(self._draft_key, _DRAFT_SECONDS)
                await pipeline.execute()
        await self._commit([head.positions[stream_id].sequence for stream_id in self._logs])

    async def discard(self) -> None:
        await self._commit([])

    async def _commit(self, held_from: list[int]) -> None:
        keys = [self._fence.key, self._draft_key, self._key, *(log.holds_key for log in self._logs.values())]
        with script_refusals():
            await self._redis.register_script(_COMMIT)(keys, [self._fence.epoch, self._name, *held_from])
