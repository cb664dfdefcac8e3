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

from bus.redis.client import KEY_PREFIX, REDIS_FAILURES
from bus.redis.waiters import REST_SECONDS
from cep.tables.protocol import Check, Checked, ProtocolMessage, read_said
from portal.core.db.connections import shared_redis
from portal.core.errors import UnavailableError
from portal.runtime.leases import lease_key
from portal.tables.models import Table

_ANSWER_SECONDS = 2
_LOOK_SECONDS = 0.1

# Where to answer, and the request.
_decode_call = msgspec.msgpack.Decoder(tuple[str, bytes]).decode


def leadership_id(table: Table, partition: int, generation: int) -> str:
    return f"leader:{table.pk}/{f'{generation}/' * bool(generation)}{partition}"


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

    async def next(self) -> tuple[str, ProtocolMessage]:
        while not (data := await _next_message(self._pubsub, REST_SECONDS)):
            pass
        reply_to, request = _decode_call(data)
        return reply_to, read_said(request)


@asynccontextmanager
async def taking_calls(redis: Redis, lease: str, epoch: int) -> AsyncIterator[Calls]:
    async with _subscribed(redis, _channel(lease, epoch)) as pubsub:
        yield Calls(pubsub)


class _Replies:
    """An event loop's one subscription to what leaders answer, since each new one costs a connection."""

    def __init__(self) -> None:
        self.channel = f"{KEY_PREFIX}replies:{uuid4().hex}"
        self.awaited: dict[asyncio.Future[Checked], str] = {}
        self.subscribed = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        try:
            async with _subscribed(shared_redis(), self.channel) as pubsub:
                self.subscribed.set_result(None)
                # It ends when the connection is silent even to a ping, and the next request makes another.
                while message := await pubsub.get_message(timeout=_ANSWER_SECONDS) or await _pong(pubsub):
                    if message["type"] == "message":
                        self._deliver(read_said(message["data"]))
        except REDIS_FAILURES as error:
            if not self.subscribed.done():
                self.subscribed.set_exception(error)

    def _deliver(self, reply: ProtocolMessage) -> None:
        for answer, request_id in self.awaited.items():
            if request_id == reply.id and isinstance(reply, Checked) and not answer.done():
                answer.set_result(reply)


async def _pong(pubsub: PubSub) -> Any:
    await pubsub.ping()
    return await pubsub.get_message(timeout=_ANSWER_SECONDS)


_replies: dict[asyncio.AbstractEventLoop, _Replies] = {}


async def _own_replies() -> _Replies:
    loop = asyncio.get_running_loop()
    if loop not in _replies or _replies[loop].task.done():
        _replies[loop] = _Replies()
    replies = _replies[loop]
    await asyncio.shield(replies.subscribed)
    return replies


class Line:
    """To the leaders of a table."""

    def __init__(self, table: Table) -> None:
        self._table = table

    async def ask(self, request: ProtocolMessage, seconds: float = _ANSWER_SECONDS) -> Checked | None:
        """None if the partition has no leader, or that does not answer in time."""
        redis, lease = (
            shared_redis(),
            lease_key(leadership_id(self._table, request.partition, self._table.generation)),
        )
        epoch: Any = await redis.hget(lease, "epoch")
        replies, answer = await _own_replies(), asyncio.Future[Checked]()
        call = msgspec.msgpack.encode((replies.channel, msgspec.msgpack.encode(request)))
        replies.awaited[answer] = request.id
        try:
            if epoch and await redis.publish(_channel(lease, epoch), call):
                deadline = time.monotonic() + seconds
                # A leader that has died with the request unread has a successor sooner than that.
                while not answer.done() and (left := deadline - time.monotonic()) > 0:
                    await asyncio.wait([answer], timeout=min(left, _LOOK_SECONDS))
                    if not answer.done() and await redis.hget(lease, "epoch") != epoch:
                        break
        finally:
            del replies.awaited[answer]
        return answer.result() if answer.done() else None

    async def insist(self, request: ProtocolMessage, seconds: float) -> Checked:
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

    async def check(self, partition: int, seconds: float, before: int = 0) -> Checked:
        return await self.insist(Check(id=uuid4().hex, partition=partition, before=before), seconds)
