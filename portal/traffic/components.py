from collections.abc import Callable, Iterable, Iterator

from portal.runtime.component import ComponentKind, Context, Wanted, register_kind
from portal.runtime.connections import in_thread
from portal.traffic.bridge import Bridge
from portal.traffic.models import Bus

# Other apps add to this: each gives (bus name, pattern) for what it needs in a bus's log, browsed or not.
SUBJECT_REQUESTS: list[Callable[[], Iterable[tuple[str, str]]]] = []


def bridge_of(bus: Bus) -> Wanted:
    return Wanted("bridge", bus.name, bus.revision, bus.enabled)


def _wanted() -> Iterator[Wanted]:
    requests = sorted({request for source in SUBJECT_REQUESTS for request in source()})
    for bus in Bus.objects.all():
        yield bridge_of(bus)._replace(
            requests=tuple(pattern for name, pattern in requests if name == bus.name)
        )


async def _run_bridge(context: Context) -> None:
    if bus := await in_thread(Bus.objects.filter(name=context.name).first):
        await Bridge(bus, context).run()


register_kind(ComponentKind("bridge", _wanted, _run_bridge, moves_freely=False))
