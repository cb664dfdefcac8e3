"""Steady traffic on any kind of bus, of which every message can be accounted for."""

import asyncio
import time
from collections import defaultdict
from contextlib import asynccontextmanager

from bus.codecs import encode, values
from bus.fields import Field, FieldType
from bus.message import Message
from bus.transports.listener import connected
from tests.support.servers import MosquittoServer, NatsServer, RedisServer, RendezvousDaemon

SERVERS = {"nats": NatsServer, "mqtt": MosquittoServer, "redis": RedisServer, "rendezvous": RendezvousDaemon}


def spell(syntax, dotted):
    return dotted.translate(str.maketrans(".*>", syntax.separator + syntax.one + syntax.rest))


class Traffic:
    """Two publishers. Each numbers a subject of its own, and both send one and the same message on a third."""

    def __init__(self, kind, open_transport, rate=2000, burst=20):
        self._open, self._seconds, self._burst = open_transport, 4 * burst / rate, burst
        self._codec = "rendezvous" if kind.payload_format else "json"
        self.numbered = [spell(kind.syntax, each) for each in ("a.one", "b.two")]
        self.same = spell(kind.syntax, "a.same")
        self.sent = defaultdict(list)
        self._is_ending = False

    def _message(self, subject, number):
        self.sent[subject].append(number)
        return Message(subject, encode([Field("n", FieldType.I32, number)], self._codec))

    async def _publish(self, subject):
        async with connected(self._open()) as transport:
            due = time.monotonic()
            while not self._is_ending:
                batch = []
                for _ in range(self._burst):
                    if subject:
                        batch.append(self._message(subject, len(self.sent[subject])))
                    batch.append(self._message(self.same, -1))
                await transport.publish(batch)
                due = max(due + self._seconds, time.monotonic() + self._seconds / 2)
                await asyncio.sleep(due - time.monotonic())

    @asynccontextmanager
    async def flowing(self):
        self._is_ending = False
        publishing = asyncio.gather(*map(self._publish, self.numbered))
        try:
            yield
        finally:
            self._is_ending = True
            await publishing

    @property
    def count(self):
        return sum(map(len, self.sent.values()))

    def numbers_in(self, messages):
        """In the shape of `sent`."""
        found = defaultdict(list)
        for message in messages:
            found[message.subject].append(values(message.payload)["n"])
        return found
