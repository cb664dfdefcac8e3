"""A socket for paho. Its own WebSocket masks a byte at a time, and hides why a handshake failed."""

import socket
from contextlib import suppress
from typing import Any

from bus.transports.addresses import Address
from bus.transports.websocket import READ_BYTES, Framing

SUBPROTOCOL = "mqtt"


class WebSocket:
    def __init__(self, connection: socket.socket, address: Address, seconds: float) -> None:
        """Blocks until the handshake is done."""
        self._socket, self._framing = connection, Framing(address, SUBPROTOCOL)
        self._unsent = memoryview(b"")
        # paho offers a packet again until all of it has gone.
        self._is_framed = False
        try:
            connection.settimeout(seconds)
            connection.sendall(self._framing.outgoing())
            while self._framing.is_opening:
                self._framing.receive(connection.recv(READ_BYTES))
        except OSError:
            connection.close()
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)

    def recv(self, size: int) -> bytes:
        if self._framing.has_ended:
            return b""
        data = self._framing.receive(self._socket.recv(size))
        with suppress(OSError):
            self._flush()  # the answer to a ping, which otherwise goes ahead of the next packet
        if not (data or self._framing.has_ended):
            raise BlockingIOError
        return data

    def send(self, packet: bytes | bytearray) -> int:
        if not self._is_framed:
            self._framing.send(packet)
            self._is_framed = True
        self._flush()
        self._is_framed = False
        return len(packet)

    def _flush(self) -> None:
        while unsent := self._unsent or memoryview(self._framing.outgoing()):
            self._unsent = unsent
            self._unsent = unsent[self._socket.send(unsent) :]
