"""The session that a broker keeps for a bridge, where the bus's admin chose that.

A successor begins a session of its own. Only a bridge that finds no predecessor running resumes the stored one.
"""

import asyncio
import logging

from bus.transports.base import Transport, TransportError
from portal.buses.models import Bus

logger = logging.getLogger(__name__)

_REMOVAL_SECONDS = 3


class SessionKeeper:
    """Without a session, its state is empty and it does nothing."""

    def __init__(self, bus: Bus, transport: Transport) -> None:
        self._bus, self._sessions = bus, bus.bus_kind.sessions
        self._session = self._sessions.begin(transport) if self._sessions and bus.has_session else None
        # Whether the log's checkpoint names it, so that a later bridge will find it.
        self.is_stored = False

    @property
    def is_resumed(self) -> bool:
        return bool(self._session and self._session.is_resumed)

    def state(self) -> bytes:
        return self._session.state() if self._session else b""

    def acknowledge(self) -> None:
        if self._session:
            self._session.acknowledge()

    async def inherit(self, stored: bytes, *, is_connected: bool) -> None:
        if stored and self._session and not is_connected and self._session.load(stored):
            self.is_stored = True
        else:
            await self.remove(stored)

    async def remove(self, state: bytes) -> None:
        if state and self._sessions:
            try:
                async with asyncio.timeout(_REMOVAL_SECONDS):
                    await self._sessions.remove(self._bus.connection_options(), state)
            except (TransportError, TimeoutError) as error:
                logger.warning(
                    "A session of bus %s is left to expire, as removing it failed: %s", self._bus, error
                )
