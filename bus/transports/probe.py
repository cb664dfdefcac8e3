"""Finding out, after a connection has failed, what its port does speak. No login is sent."""

import asyncio
import ssl
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from bus.transports.addresses import Address
from bus.transports.websocket import READ_BYTES, WebSocketStream

_SECONDS = 3


class Way(NamedTuple):
    """One in which a kind's brokers can be reached."""

    address: Address
    begins_with_tls: bool
    hello: bytes
    is_answer: Callable[[bytes], bool]
    speaks: str
    subprotocol: str = ""
    # What it takes besides the address.
    setting: str = ""

    @property
    def settings(self) -> str:
        return f"{self.address.url} with {self.setting}" if self.setting else self.address.url


async def _answers(way: Way, tls: ssl.SSLContext) -> bool | None:
    """None where it has a certificate that is not trusted."""
    address, context = way.address, tls if way.begins_with_tls else None
    reader: WebSocketStream | asyncio.StreamReader
    writer: WebSocketStream | asyncio.StreamWriter
    with suppress(OSError, UnicodeError), ExitStack() as stack:
        try:
            async with asyncio.timeout(_SECONDS):
                if address.is_websocket:
                    reader = writer = await WebSocketStream.open(address, context, way.subprotocol)
                else:
                    reader, writer = await asyncio.open_connection(address.host, address.port, ssl=context)
                stack.callback(writer.close)
                writer.write(way.hello)
                return way.is_answer(await reader.read(READ_BYTES))
        except ssl.SSLCertVerificationError:
            return None
    return False


async def probably_meant(given: Way, others: Sequence[Way], tls: ssl.SSLContext) -> str | None:
    """The first of the others that the port answers to, unless it answers to the given one."""
    if await _answers(given, tls) is not False:
        return None
    others = [each for each in others if each.settings != given.settings]
    attempts = [asyncio.create_task(_answers(each, tls)) for each in others]
    try:
        for attempt in asyncio.as_completed(attempts):
            if await attempt:
                break
        answers = [(way, each.result()) for way, each in zip(others, attempts, strict=True) if each.done()]
    finally:
        for each in attempts:
            each.cancel()
    if found := next((way for way, answer in answers if answer), None):
        return f"port {given.address.port} speaks {found.speaks}, so you probably meant {found.settings}"
    if untrusted := [way.settings for way, answer in answers if answer is None]:
        return (
            f"port {given.address.port} speaks TLS with a certificate that is not trusted, so you probably meant "
            f"{' or '.join(untrusted)}, and need its CA certificate"
        )
    return None
