"""A connection as a bus's bridge makes it, with all that it has heard."""

import asyncio
from contextlib import asynccontextmanager

from bus.transports.base import CHOSEN_PATTERNS, Followed
from bus.transports.listener import connected


class Watcher:
    def __init__(self, transport):
        self.transport = transport
        self.messages, self.consumer_traffic, self.notices = [], [], []
        self.followed = Followed({}, [], [])

    @property
    def subjects(self):
        return [message.subject for message in self.messages]

    async def read(self):
        while True:
            delivery = await self.transport.receive()
            self.messages += delivery.messages
            self.consumer_traffic += delivery.consumer_traffic
            self.notices += delivery.notices
            self.followed = delivery.followed or self.followed


@asynccontextmanager
async def watching(kind, url, *, chosen=(), patterns=None, **options):
    """Without `chosen` and `patterns`, it is a bus with default settings."""
    options |= dict.fromkeys(("url", "redis_url", "daemon"), url)
    transport = kind.open(options | {"name": "test", CHOSEN_PATTERNS: "\n".join(chosen)})
    async with connected(transport):
        await transport.subscribe(patterns or chosen or [kind.syntax.everything])
        watcher = Watcher(transport)
        reading = asyncio.create_task(watcher.read())
        try:
            yield watcher
            assert not reading.done(), reading.exception()
        finally:
            reading.cancel()
