"""Tries a bus's settings, and says how far they got."""

from typing import NamedTuple

from bus.errors import BusboardError
from bus.transports.listener import connected
from portal.traffic.models import Bus


class Step(NamedTuple):
    ok: bool
    text: str


async def try_connection(bus: Bus) -> list[Step]:
    """Subscribes and leaves again. Nothing is published to the bus's subjects."""
    transport, outcome = None, []
    try:
        transport = bus.transport()
        async with connected(transport):
            await transport.subscribe(bus.subjects)
            for pattern in bus.subjects:
                denial = transport.denied.get(pattern)
                outcome.append(Step(denial is None, denial or f"subscribed to {pattern}"))
    except BusboardError as error:
        outcome.append(Step(False, str(error)))
    return [Step(True, text) for text in (transport.steps if transport else ())] + outcome
