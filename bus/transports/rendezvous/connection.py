"""A Session on a socket."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from bus.message import Message
from bus.times import now_us
from bus.transports.addresses import failure_text
from bus.transports.base import TransportError
from bus.transports.rendezvous.session import Session, Stage


class Connection(asyncio.Protocol):
    def __init__(
        self, session: Session, on_messages: Callable[[list[Message]], None], on_lost: Callable[[str], None]
    ) -> None:
        self.session = session
        self.last_heard = time.monotonic()
        self.heard_us = 0
        self.ready = asyncio.get_running_loop().create_future()
        # Ends with the reason.
        self.lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._on_messages = on_messages
        self._on_lost = on_lost
        self._has_room = asyncio.Event()
        self._has_room.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._socket.set_write_buffer_limits(0)  # so that `drain` waits for the last byte

    def data_received(self, data: bytes) -> None:
        self.last_heard, self.heard_us = time.monotonic(), now_us()
        messages: list[Message] = []
        try:
            self.session.receive(data, self.heard_us, messages)
        except TransportError as error:
            self._on_messages(messages)
            self.abort(str(error))
            return
        self._on_messages(messages)
        self.flush()
        if self.session.stage is Stage.READY and not self.ready.done():
            self.ready.set_result(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._end(failure_text(error) if error else "the daemon closed the connection")

    def pause_writing(self) -> None:
        self._has_room.clear()

    def resume_writing(self) -> None:
        self._has_room.set()

    def flush(self) -> None:
        if (data := self.session.take_outgoing()) and not self.lost.done():
            self._socket.write(data)

    async def drain(self, seconds: float) -> None:
        """Waits until all is written. Ends the connection if the daemon takes nothing for `seconds`."""
        self.flush()
        while not self._has_room.is_set():
            unwritten = self._socket.get_write_buffer_size()
            try:
                async with asyncio.timeout(seconds):
                    await self._has_room.wait()
            except TimeoutError:
                if self._socket.get_write_buffer_size() >= unwritten:
                    self.abort("it stopped reading")

    async def finish(self, seconds: float) -> None:
        """Lets the daemon hang up first: closing with anything unread would discard what it has yet to read."""
        if not self.lost.done():
            self.flush()
            with suppress(OSError):
                self._socket.write_eof()
            await asyncio.wait([self.lost], timeout=seconds)

    def abort(self, reason: str) -> None:
        self._end(reason)
        self._socket.abort()

    def close(self) -> None:
        self._end("the connection was closed")
        self._socket.close()

    def _end(self, reason: str) -> None:
        if not self.lost.done():
            self.lost.set_result(reason)
            self._has_room.set()
            self._on_lost(reason)
