"""Tries a bus's settings, and says how far they got."""

from typing import NamedTuple

from bus.errors import BusboardError
from bus.subjects import probable_mistake
from bus.transports.listener import connected
from portal.traffic.models import Bus


class Step(NamedTuple):
    ok: bool
    text: str


async def try_connection(bus: Bus) -> list[Step]:
    """Subscribes and leaves again. Nothing is published to the bus's subjects."""
    transport, outcome = None, []
    mistakes = {pattern: probable_mistake(pattern, bus.syntax) for pattern in (*bus.subjects, *bus.exclude)}
    try:
        transport = bus.transport()
        async with connected(transport):
            await transport.subscribe(bus.subjects)
            for pattern in bus.subjects:
                if denial := transport.denied.get(pattern):
                    outcome.append(Step(False, denial))
                elif not mistakes[pattern]:
                    outcome.append(Step(True, f"subscribed to {pattern}"))
    except BusboardError as error:
        outcome.append(Step(False, str(error)))
    outcome += [Step(False, mistake) for mistake in mistakes.values() if mistake]
    return [Step(True, text) for text in (transport.steps if transport else ())] + outcome
