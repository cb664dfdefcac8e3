"""Certified delivery from a Python program. See docs/certified.md."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from bus.certified.settings import Certification
from bus.certified.transport import CertifiedTransport
from bus.message import Message
from bus.transports.listener import connected
from portal.client.ledgers import with_ledger
from portal.client.transports import open_transport

__all__ = ["Message", "correspondent"]


@asynccontextmanager
async def correspondent(
    transport: Mapping[str, str], subjects: Sequence[str] = (), **settings: Any
) -> AsyncIterator[CertifiedTransport]:
    """`transport` is a bus's kind and options, and `settings` are those of `certified` in YAML."""
    inner, kind = open_transport(transport)
    certified = CertifiedTransport(
        inner, kind, with_ledger(Certification.read(settings), transport), subjects
    )
    async with connected(certified):
        yield certified
