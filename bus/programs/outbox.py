"""Responses that wait for their time. One that is delayed holds up no other."""

import asyncio
import heapq
import itertools
import math
import time
from contextlib import suppress

from bus.limits import MIB
from bus.message import Message
from bus.programs.console import Console
from bus.programs.publisher import send
from bus.transports.base import Transport, TransportError

_MOST_WAITING, _MOST_WAITING_BYTES = 200_000, 256 * MIB


class Outbox:
    def __init__(self, transport: Transport, console: Console) -> None:
        self.transport, self._console = transport, console
        self._waiting: list[tuple[float, int, Message]] = []
        self._bytes, self._order = 0, itertools.count()
        self._changed, self._sending = asyncio.Event(), asyncio.Lock()
        # Once it is closed: what is due later than this is dropped.
        self._until: float | None = None
        self.is_connected = False

    async def send_now(self, messages: list[Message]) -> None:
        try:
            async with self._sending:
                if not self.is_connected:
                    raise TransportError("there is no connection")
                await send(self.transport, messages, self._console)
        except TransportError as error:
            self._drop(len(messages), str(error))

    def send_later(self, seconds: float, message: Message) -> None:
        if len(self._waiting) >= _MOST_WAITING or self._bytes > _MOST_WAITING_BYTES:
            self._drop(1, "too many are waiting for their delay")
            return
        self._bytes += len(message.payload)
        heapq.heappush(self._waiting, (time.monotonic() + seconds, next(self._order), message))
        self._changed.set()

    def _drop(self, count: int, reason: str) -> None:
        self._console.tally.dropped += count
        self._console.say(f"Responses were dropped: {reason}", "error", count)

    def close(self, within_seconds: float = math.inf) -> None:
        """`run` returns once all that is due so soon is sent."""
        self._until = time.monotonic() + within_seconds
        self._changed.set()

    async def run(self) -> None:
        waiting = self._waiting
        try:
            while self._until is None or (waiting and waiting[0][0] <= self._until):
                self._changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(waiting[0][0] - time.monotonic() if waiting else None):
                        await self._changed.wait()
                due, now = [], time.monotonic()
                while waiting and waiting[0][0] <= now:
                    due.append(heapq.heappop(waiting)[2])
                if due:
                    self._bytes -= sum(len(each.payload) for each in due)
                    await self.send_now(due)
        finally:
            if waiting:
                self._console.tally.dropped += len(waiting)
                self._console.say(
                    "Delayed responses were dropped, as the program stopped.", "warning", len(waiting)
                )
