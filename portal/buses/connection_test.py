"""Tries a bus's settings, and says how far they got."""

import textwrap
from typing import NamedTuple

from bus.errors import BusboardError
from bus.subjects import probable_mistake
from bus.transports.base import Delivery
from bus.transports.listener import connected
from portal.buses.models import Bus


class Step(NamedTuple):
    ok: bool
    text: str


def _following(first: Delivery) -> list[Step]:
    assert first.followed, "a connection says what it follows as soon as it has subscribed"
    patterns, withheld, problems = first.followed
    steps = [Step(False, problem) for problem in problems]
    if patterns or not problems:
        named = textwrap.shorten(", ".join(sorted(patterns)), 200, placeholder=" and more")
        steps.append(Step(True, f"following what the server's clients use: {named or 'nothing just now'}"))
    if withheld:
        named = textwrap.shorten(", ".join(withheld), 200, placeholder=" and more")
        steps.append(Step(True, f"leaving out what this user may not subscribe to: {named}"))
    return steps


async def try_connection(bus: Bus) -> list[Step]:
    """Subscribes and leaves again. Nothing is published to the bus's subjects."""
    transport, outcome = None, []
    mistakes = {pattern: probable_mistake(pattern, bus.syntax) for pattern in (*bus.subjects, *bus.exclude)}
    try:
        transport = bus.watching_transport()
        async with connected(transport):
            await transport.subscribe(bus.watched_patterns)
            if bus.follow_clients:
                outcome += _following(await transport.receive())
            for pattern in bus.subjects:
                if denial := transport.denied.get(pattern):
                    outcome.append(Step(False, denial))
                elif not mistakes[pattern]:
                    outcome.append(Step(True, f"subscribed to {pattern}"))
    except BusboardError as error:
        outcome.append(Step(False, str(error)))
    outcome += [Step(False, mistake) for mistake in mistakes.values() if mistake]
    return [Step(True, text) for text in (transport.steps if transport else ())] + outcome
