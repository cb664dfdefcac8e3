import asyncio
from collections.abc import Iterator, Sequence

from portal.buses.connection_test import try_connection
from portal.buses.models import Bus
from portal.operations.doctor.findings import Finding, failure, passed, warning

_PATIENCE_SECONDS = 20


async def _check_bus(bus: Bus) -> Finding:
    advice = (
        "See that its server runs and can be reached from here. Its settings are in the admin pages, "
        "where Test connection tries them."
    )
    try:
        steps = await asyncio.wait_for(try_connection(bus), _PATIENCE_SECONDS)
    except TimeoutError:
        return failure("buses", f"Bus {bus} does not answer within {_PATIENCE_SECONDS} s.", advice)
    if problems := [step.text.rstrip(".") for step in steps if not step.ok]:
        # Its bridge has an id that this check may not take, and its state is among the components'.
        level = warning if bus.exact_id else failure
        return level("buses", f"Bus {bus}: {'; '.join(problems)}.", advice)
    return passed("buses", f"Bus {bus} takes a connection and its subscriptions.")


async def _check_all(buses: Sequence[Bus]) -> list[Finding]:
    return await asyncio.gather(*map(_check_bus, buses))


def check_buses(*, has_redis: bool) -> Iterator[Finding]:
    """From this machine, on connections of its own. A local bus lives in Redis."""
    buses = [bus for bus in Bus.objects.filter(enabled=True) if has_redis or not bus.bus_kind.is_built_in]
    yield from asyncio.run(_check_all(buses))
