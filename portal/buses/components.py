from collections.abc import Callable, Iterable, Iterator

from portal.buses.bridge.bridge import Bridge
from portal.buses.bridge.subscriptions import further_patterns
from portal.buses.models import Bus
from portal.core.db.connections import in_thread
from portal.core.registry import Registry
from portal.runtime.component import COMPONENT_KINDS, ComponentKind, Context, DesiredComponent
from portal.runtime.partitions import partitioned, wait_for_other_revisions

# Each gives (bus name, pattern) for what it needs in a bus's log, browsed or not.
SUBJECT_REQUESTS = Registry[Callable[[], Iterable[tuple[str, str]]]]("components")


def bridges_of(bus: Bus) -> list[DesiredComponent]:
    return partitioned("bridge", bus.name, [bus.revision], bus.partitions, enabled=bus.enabled)


def requested_patterns() -> dict[str, list[str]]:
    """By the name of their bus."""
    patterns: dict[str, list[str]] = {}
    for name, pattern in sorted({request for source in SUBJECT_REQUESTS for request in source()}):
        patterns.setdefault(name, []).append(pattern)
    return patterns


def _wanted() -> Iterator[DesiredComponent]:
    requested = requested_patterns()
    for bus in Bus.objects.all():
        requests = (*requested.get(bus.name, ()), *further_patterns(bus))
        yield from (each._replace(requests=requests) for each in bridges_of(bus))


async def _run_bridge(context: Context) -> None:
    if bus := await in_thread(Bus.objects.filter(name=context.name).first):
        await wait_for_other_revisions(bridges_of(bus), context)
        await Bridge(bus, context).run()


COMPONENT_KINDS.register(ComponentKind("bridge", _wanted, _run_bridge, moves_freely=False))
