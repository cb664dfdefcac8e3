"""Requests to a partition's leader, over Redis's Pub/Sub, which writes nothing to disk."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from uuid import uuid4

import msgspec
from redis.asyncio import Redis
from redis.asyncio.client import PubSub

from bus.redis_client import KEY_PREFIX
from cep.tables.protocol import Check, Checked, Said, read_said
from portal.errors import UnavailableError
from portal.runtime.connections import shared_redis
from portal.runtime.leases import lease_key
from portal.tables.models import Table

_ANSWER_SECONDS = 2

# Where to answer, and the request.
_decode_call = msgspec.msgpack.Decoder(tuple[str, bytes]).decode


def leadership_id(table: Table, partition: int) -> str:
    return f"leader:{table.pk}/{partition}"


def _channel(lease: str, epoch: int | bytes) -> str:
    """A deposed leader listens under an earlier epoch, and so is never asked."""
    return f"{lease}:{int(epoch)}"


@asynccontextmanager
async def _subscribed(redis: Redis, channel: str) -> AsyncIterator[PubSub]:
    async with redis.pubsub() as pubsub:
        await pubsub.subscribe(channel)
        await pubsub.get_message(timeout=_ANSWER_SECONDS)  # the confirmation
        yield pubsub


async def _next_message(pubsub: PubSub, seconds: float) -> bytes | None:
    message: Any = await pubsub.get_message(ignore_subscribe_messages=True, timeout=max(seconds, 0))
    return bytes(message["data"]) if message else None


class Calls:
    """What a leader is asked."""

    def __init__(self, pubsub: PubSub) -> None:
        self._pubsub = pubsub

    async def next(self) -> tuple[str, Said]:
        while not (data := await _next_message(self._pubsub, 1)):
            pass
        reply_to, request = _decode_call(data)
        return reply_to, read_said(request)


@asynccontextmanager
async def taking_calls(redis: Redis, lease: str, epoch: int) -> AsyncIterator[Calls]:
    async with _subscribed(redis, _channel(lease, epoch)) as pubsub:
        yield Calls(pubsub)


class Line:
    """One request at a time."""

    def __init__(self, table: Table, pubsub: PubSub, channel: str) -> None:
        self._table, self._pubsub, self._channel = table, pubsub, channel

    async def ask(self, request: Said, seconds: float = _ANSWER_SECONDS) -> Checked | None:
        """None if the partition has no leader, or that does not answer in time."""
        redis, lease = shared_redis(), lease_key(leadership_id(self._table, request.partition))
        epoch: Any = await redis.hget(lease, "epoch")
        call = msgspec.msgpack.encode((self._channel, msgspec.msgpack.encode(request)))
        if not (epoch and await redis.publish(_channel(lease, epoch), call)):
            return None
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if data := await _next_message(self._pubsub, left):
                reply = read_said(data)
                if reply.id == request.id and isinstance(reply, Checked):
                    return reply
        return None

    async def insist(self, request: Said, seconds: float) -> Checked:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (reply := await self.ask(request)):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
                return reply
        state = (
            "has no leader at the moment; try again"
            if self._table.enabled
            else "is stopped; an admin can start it"
        )
        raise UnavailableError(f"table {self._table} {state}")

    async def check(self, partition: int, seconds: float) -> Checked:
        return await self.insist(Check(id=uuid4().hex, partition=partition), seconds)


@asynccontextmanager
async def line_to(table: Table) -> AsyncIterator[Line]:
    channel = f"{KEY_PREFIX}replies:{uuid4().hex}"
    async with _subscribed(shared_redis(), channel) as pubsub:
        yield Line(table, pubsub, channel)
