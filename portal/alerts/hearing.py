"""Whether the buses behind a rule are connected. The silence of one that is not means nothing."""

from collections.abc import Collection

from portal.runtime.connections import blocking_redis
from portal.runtime.leases import running_among
from portal.streams.models import Adapter, Stream
from portal.streams.plumbing import Plumbing
from portal.traffic.components import bridges_of
from portal.traffic.models import Bus


def buses_behind(stream: Stream) -> set[str]:
    plumbing, names = Plumbing(), [stream.name]
    for name in names:
        reads = {each for query in plumbing.queries.values() if name in query.writes for each in query.reads}
        names += reads - set(names)
    inputs = (each for each in plumbing.adapters.values() if each.enabled and each.direction == Adapter.INPUT)
    return {adapter.bus.name for adapter in inputs if adapter.stream.name in names}


def unheard(buses: Collection[str]) -> set[str]:
    bridges = {each.id: bus.name for bus in Bus.objects.filter(name__in=buses) for each in bridges_of(bus)}
    return {bridges[key] for key in bridges.keys() - running_among(blocking_redis(), list(bridges))}
