"""The daemon's sockets."""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from bus.errors import BusboardError
from bus.limits import MIB, read_limit
from bus.text.sizes import size_text
from bus.times import now_us
from bus.transports.rendezvous.daemon.peer import HangUp, Peer, Services
from bus.transports.rendezvous.daemon.service import ADDRESS

CLIENT_BYTES = read_limit("BUSBOARD_DAEMON_CLIENT_BYTES", 32 * MIB)


class _Client(asyncio.Protocol):
    def __init__(self, services: Services, report: Callable[[str], None]) -> None:
        self._services = services
        self._report = report
        self._unsent: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._peer = Peer(self._services, self._send, self._complain)

    def data_received(self, data: bytes) -> None:
        try:
            self._peer.receive(data, now_us())
        except HangUp as reason:
            self._complain(str(reason))
            self._flush()
            self._socket.close()

    def connection_lost(self, error: Exception | None) -> None:
        self._peer.close(now_us())

    def _send(self, data: bytes) -> None:
        # All that one read causes goes out in one write.
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(data)

    def _flush(self) -> None:
        data, self._unsent = b"".join(self._unsent), []
        if self._socket.is_closing():
            return
        if self._socket.get_write_buffer_size() > CLIENT_BYTES:
            self._complain(f"dropped as a slow client, more than {size_text(CLIENT_BYTES)} behind")
            self._socket.abort()
        else:
            self._socket.write(data)

    def _complain(self, text: str) -> None:
        member = self._peer.member
        self._report(f"Client {member.session[:80]!r}: {text}" if member else f"A new client: {text}")


async def serve(
    port: int, status_seconds: float, on_ready: Callable[[], None], report: Callable[[str], None]
) -> None:
    """Runs until SIGINT or SIGTERM."""
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    services: Services = {}
    try:
        server = await loop.create_server(lambda: _Client(services, report), ADDRESS, port)
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise BusboardError(f"cannot listen on port {port}: {reason}; choose another with --port") from None
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    on_ready()
    while not stopping.is_set():
        for service in services.values():
            service.announce_status(now_us())
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), status_seconds)
    server.close()
