"""Staying subscribed to a bus, whatever happens to the connection."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from bus.backoff import Backoff
from bus.transports.base import Delivery, Transport, TransportError


class Subscribed(NamedTuple):
    """The subscriptions are in force, but for those that the bus has denied."""

    denials: tuple[str, ...]


class Disconnected(NamedTuple):
    reason: str


@asynccontextmanager
async def connected(transport: Transport) -> AsyncIterator[Transport]:
    try:
        await transport.connect()
        yield transport
    finally:
        await transport.close()


async def listen(
    transport: Transport, patterns: Sequence[str]
) -> AsyncGenerator[Subscribed | Disconnected | Delivery]:
    """Goes on for ever: each failure is reported, and followed by another attempt."""
    backoff = Backoff()
    while True:
        try:
            async with connected(transport):
                await transport.subscribe(patterns)
                reported = None
                while True:
                    denials = tuple(transport.denied.values())
                    if patterns and len(denials) == len(set(patterns)):
                        raise TransportError("; ".join(denials))
                    if denials != reported:
                        reported = denials
                        backoff.reset()
                        yield Subscribed(denials)
                    yield await transport.receive()
        except TransportError as error:
            yield Disconnected(str(error))
        await asyncio.sleep(backoff.next_seconds())
