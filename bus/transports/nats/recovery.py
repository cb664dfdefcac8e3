"""Fetching from JetStream what a subscription missed in an outage. No consumer is involved.

A message that arrives by subscription does not bear its stream's sequence number. So a stretch of the stream around
the outage is set against what arrived in a slightly longer time, and equal messages are counted on both sides.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing, suppress
from datetime import datetime

import msgspec

from bus.errors import BusboardError
from bus.limits import MIB
from bus.log.messages import message_sizes, messages_of
from bus.message import Message
from bus.subjects import DOTTED
from bus.times import SECOND_US, from_datetime, now_us
from bus.transports.base import Delivery, Options, Outage
from bus.transports.nats.api import ApiConnection
from bus.transports.nats.discovery import CONNECTIONS_SUBJECT
from bus.transports.nats.jetstream import JetStream, StreamInfo
from bus.transports.nats.own_requests import request_body
from bus.transports.nats.stream_history import StreamHistory
from bus.transports.splice import content_fingerprint

# How far a message's time in a stream may be from its time on the wire.
_MARGIN_US = SECOND_US // 10
# What was stored this long before the bus was last heard may not have arrived yet.
_UNDER_WAY_US = SECOND_US
_ANSWER_SECONDS = 2
# Live messages wait in memory meanwhile.
_FETCH_SECONDS, _FETCH_BYTES = 15, 64 * MIB


class _Clock(msgspec.Struct):
    time: datetime


class _Answer(msgspec.Struct):
    server: _Clock


async def recover(
    connection: ApiConnection, options: Options, outage: Outage
) -> tuple[list[Message], Delivery]:
    """What was missed, as far as that is certain, and what the connection has had since."""
    missed: list[Message] = []
    live = Delivery([], {}, [])
    if not (connection.client.has_jetstream or connection.client.cluster):
        return missed, live
    with suppress(BusboardError, msgspec.DecodeError, TimeoutError):  # the outage is marked in any case
        jetstream, patterns = JetStream(options, idle_seconds=1), connection.patterns
        async with asyncio.timeout(2 * _ANSWER_SECONDS):
            names = [each.config.name for each in await jetstream.streams() if _is_faithful(each, patterns)]
            if not names:
                return missed, live
            ahead_us, error_us = await _clock_of(connection)
            await asyncio.sleep(2 * _MARGIN_US / SECOND_US)
            histories = [StreamHistory(jetstream, name) for name in names]
            await asyncio.gather(*(each.extent() for each in histories))
        live = await connection.catch_up()
        from_us = outage.since_us - 2 * _UNDER_WAY_US
        is_watched = DOTTED.matcher(patterns)
        stored = [each for each in await _stored(histories, from_us, ahead_us) if is_watched(each.subject)]
        if stored:
            had = Counter(map(content_fingerprint, live.messages))
            async for messages in outage.logged_since(from_us - _MARGIN_US - error_us):
                had.update(map(content_fingerprint, messages))
            missed = _missed(stored, had, outage.since_us, outage.until_us + _MARGIN_US)
    for message in missed:
        message.time_us = min(max(message.time_us, outage.since_us), outage.until_us)
    return missed, live


def _is_faithful(stream: StreamInfo, patterns: Sequence[str]) -> bool:
    """Whether it stores watched publications under their own subjects, and nothing else."""
    config = stream.config
    is_watched = any(DOTTED.overlap(own, pattern) for own in config.subjects for pattern in patterns)
    return is_watched and not (config.sources or config.subject_transform)


async def _clock_of(connection: ApiConnection) -> tuple[int, int]:
    """How far the server's is ahead of ours, and by how much that may be wrong."""
    body = request_body({"limit": 1, "server_name": connection.client.server_name})
    asked_us = now_us()
    async with connection.ask(CONNECTIONS_SUBJECT, body) as answers:
        answer = msgspec.json.decode(await answers.next(_ANSWER_SECONDS) or b"", type=_Answer)
    error_us = (now_us() - asked_us) // 2
    return from_datetime(answer.server.time) - asked_us - error_us, error_us


async def _stored(histories: Sequence[StreamHistory], from_us: int, ahead_us: int) -> list[Message]:
    """Oldest first, with their times by our clock."""
    stored: list[Message] = []
    room, deadline = _FETCH_BYTES, time.monotonic() + _FETCH_SECONDS

    async def fetch(history: StreamHistory) -> None:
        nonlocal room
        start, end = await history.start_of_time(from_us + ahead_us), (await history.extent()).end
        async with aclosing(history.forward(start, end)) as entries:
            async for entry in entries:
                stored.extend(messages := messages_of(entry))
                room -= sum(message_sizes(messages))
                if room < 0 or time.monotonic() > deadline:
                    return

    # A stream that fails gives what it has so far.
    await asyncio.gather(*map(fetch, histories), return_exceptions=True)
    for message in stored:
        message.time_us -= ahead_us
    return sorted(stored, key=lambda message: message.time_us)


def _missed(stored: Sequence[Message], had: Counter[bytes], since_us: int, until_us: int) -> list[Message]:
    fingerprints = list(map(content_fingerprint, stored))
    lacking = Counter(fingerprints) - had
    inside = [at for at, each in enumerate(stored) if since_us <= each.time_us <= until_us]
    before = [at for at, each in enumerate(stored) if since_us - _UNDER_WAY_US <= each.time_us < since_us]
    chosen = []
    for at in [*inside, *reversed(before)]:
        if lacking[fingerprints[at]] > 0:
            lacking[fingerprints[at]] -= 1
            chosen.append(at)
    return [stored[at] for at in sorted(chosen)]
