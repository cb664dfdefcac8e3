from portal.runtime.component import ComponentKind, Context, Wanted, register_kind
from portal.runtime.connections import in_thread
from portal.traffic.bridge import Bridge
from portal.traffic.models import Bus


def bridge_of(bus: Bus) -> Wanted:
    return Wanted("bridge", bus.name, bus.revision, bus.enabled)


async def _run_bridge(context: Context) -> None:
    if bus := await in_thread(Bus.objects.filter(name=context.name).first):
        await Bridge(bus, context).run()


register_kind(
    ComponentKind("bridge", lambda: map(bridge_of, Bus.objects.all()), _run_bridge, moves_freely=False)
)
