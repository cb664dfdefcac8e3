"""Requests and their replies, on any kind of bus."""

import asyncio
import itertools
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from bus.control import inbox_root
from bus.correlation import answers, contradicts, correlation_of
from bus.message import Message
from bus.times import now_us
from bus.transports.base import BusKind, RefusedError, Transport


class Answer(NamedTuple):
    reply: Message
    elapsed_us: int


class Requester:
    """Asks one request at a time, on a connected transport whose subscriptions it takes over."""

    def __init__(self, transport: Transport, kind: BusKind) -> None:
        self._transport, self._kind = transport, kind
        self._syntax = syntax = kind.syntax
        self._inboxes = f"{inbox_root(syntax)}{secrets.token_hex(8)}{syntax.separator}"
        self._numbers = itertools.count(1)
        self._pattern = ""

    async def ask(self, message: Message, seconds: float) -> Answer | None:
        """Waits on the message's reply subject, or on a new inbox if it has none. None if no reply comes."""
        transport, subject = self._transport, message.reply
        requests, last_values = self._kind.requests, self._kind.last_values
        if subject is None and requests.ask_own_inbox:
            sent_us = now_us()
            return _answer(await requests.ask_own_inbox(transport, message, seconds), sent_us)
        if subject == message.subject:
            raise RefusedError(f"a request on {subject!r} would be its own reply; change its reply subject")
        request = message
        if not requests.carries_reply:
            if subject is None:
                raise RefusedError(
                    f"{self._kind.title} cannot carry an inbox; "
                    f"give the {self._kind.words.subject} of the reply as the reply subject"
                )
            message = replace(message, reply=None)
        if subject is None:
            # An inbox for each request, so that a late reply is not taken for the next one's.
            subject = f"{self._inboxes}{next(self._numbers)}"
            message, pattern = replace(message, reply=subject), self._inboxes + self._syntax.one
        else:
            pattern = self._syntax.exactly(subject)
            if requests.correlation_header and correlation_of(message).data is None:
                # Others may be waiting on the same subject.
                message = replace(
                    message, headers=(*message.headers, (requests.correlation_header, secrets.token_hex(8)))
                )

        def is_reply(other: Message) -> bool:
            if other.subject != subject or other.time_us < sent_us:
                return False
            if last_values and last_values.stored_copy in other.headers:
                return False
            if request.reply is None:
                return True
            return answers(other, request) if message is request else not contradicts(other, message)

        transport.check(message)
        await self._listen(pattern)
        sent_us = now_us()
        await transport.publish([message])
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return _answer(await self._next(is_reply), sent_us)
        return None

    async def _listen(self, pattern: str) -> None:
        if pattern != self._pattern:
            await self._transport.subscribe([pattern])
            self._pattern = pattern
        if reason := self._transport.denied.get(pattern):
            raise RefusedError(f"the reply could not be heard: {reason}")

    async def _next(self, is_wanted: Callable[[Message], bool]) -> Message:
        while True:
            delivery = await self._transport.receive()
            # A stream's receipt is an answer too.
            for message in (*delivery.messages, *delivery.consumer_traffic):
                if is_wanted(message):
                    return message


def _answer(reply: Message | None, sent_us: int) -> Answer | None:
    return None if reply is None else Answer(reply, max(0, reply.time_us - sent_us))
