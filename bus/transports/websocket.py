"""A broker's byte stream inside a WebSocket. It goes to its address alone: by no proxy, and after no redirect."""

import asyncio
import ssl
from contextlib import suppress

from websockets.client import ClientProtocol
from websockets.exceptions import InvalidStatus
from websockets.frames import DATA_OPCODES, Frame
from websockets.protocol import State
from websockets.typing import Subprotocol
from websockets.uri import WebSocketURI

from bus.limits import KIB, MIB
from bus.transports.addresses import Address

READ_BYTES = 256 * KIB
# MQTT's largest packet, and more than a NATS server holds for one client.
_LARGEST_FRAME_BYTES = 257 * MIB


class Framing:
    """Does no I/O. What `outgoing` gives is to be sent after each other call."""

    def __init__(self, address: Address, subprotocol: str = "") -> None:
        self._path = address.path or "/"
        self._protocol = ClientProtocol(
            WebSocketURI(address.scheme == "wss", address.host, address.port, self._path, ""),
            subprotocols=[Subprotocol(subprotocol)] if subprotocol else None,
            max_size=_LARGEST_FRAME_BYTES,
        )
        self._protocol.send_request(self._protocol.connect())

    @property
    def is_opening(self) -> bool:
        return self._protocol.state is State.CONNECTING

    @property
    def has_ended(self) -> bool:
        return self._protocol.state in (State.CLOSING, State.CLOSED)

    def outgoing(self) -> bytes:
        return b"".join(self._protocol.data_to_send())

    def send(self, data: bytes | bytearray) -> None:
        """After the end it is lost, as on a socket, and the next read says so."""
        if data and self._protocol.state is State.OPEN:
            self._protocol.send_binary(data)

    def close(self) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(1000)

    def receive(self, data: bytes) -> bytes:
        """Takes what was read, empty at the end. Gives the stream's bytes in the frames that are now whole."""
        if data:
            self._protocol.receive_data(data)
        else:
            self._protocol.receive_eof()
        if error := self._protocol.handshake_exc:
            raise ConnectionError(self._refusal(error))
        events = self._protocol.events_received()
        return b"".join(
            each.data for each in events if isinstance(each, Frame) and each.opcode in DATA_OPCODES
        )

    def _refusal(self, error: Exception) -> str:
        if not isinstance(error, InvalidStatus):
            return "it does not answer as a WebSocket server; check the port, and whether it needs wss://"
        status = error.response.status_code
        if 300 <= status < 400:
            return f"it redirects (HTTP {status}), which Busboard does not follow; give the final address"
        return f"it answers HTTP {status} to a WebSocket at {self._path}; check the path and the port"


class WebSocketStream:
    def __init__(self, framing: Framing, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._framing, self._reader, self._writer = framing, reader, writer
        self._unread = b""

    @classmethod
    async def open(
        cls, address: Address, tls: ssl.SSLContext | None, subprotocol: str = ""
    ) -> "WebSocketStream":
        framing = Framing(address, subprotocol)
        stream = cls(
            framing, *await asyncio.open_connection(address.host, address.port, ssl=tls, limit=READ_BYTES)
        )
        try:
            stream._flush()
            while framing.is_opening:
                await stream._fill()
        except BaseException:
            stream._writer.transport.abort()
            raise
        return stream

    def _flush(self) -> None:
        if (data := self._framing.outgoing()) and not self._writer.is_closing():
            self._writer.write(data)

    async def _fill(self) -> None:
        self._unread += self._framing.receive(await self._reader.read(READ_BYTES))
        self._flush()

    async def read(self, size: int) -> bytes:
        """Whole frames, whatever the size."""
        while not (self._unread or self._framing.has_ended):
            await self._fill()
        data, self._unread = self._unread, b""
        return data

    async def readline(self) -> bytes:
        while not (b"\n" in self._unread or len(self._unread) > READ_BYTES or self._framing.has_ended):
            await self._fill()
        line, end, self._unread = self._unread.partition(b"\n")
        return line + end

    def at_eof(self) -> bool:
        return self._framing.has_ended and not self._unread

    def write(self, payload: bytes) -> None:
        self._framing.send(payload)
        self._flush()

    def writelines(self, payload: list[bytes]) -> None:
        self.write(b"".join(payload))

    async def drain(self) -> None:
        await self._writer.drain()

    def close(self) -> None:
        self._framing.close()
        self._flush()
        self._writer.close()

    async def wait_closed(self) -> None:
        with suppress(OSError):
            await self._writer.wait_closed()
