import asyncio
from collections.abc import Iterable, Iterator

from portal.buses.models import LOCAL_BUS, Bus
from portal.certified.hosts import Pins
from portal.core.db.connections import in_thread
from portal.programs.models import Program, Run
from portal.programs.runner import Runner, claim_run
from portal.runtime.component import COMPONENT_KINDS, ComponentKind, Context, DesiredComponent


def program_components(rows: Iterable[Program]) -> Iterator[DesiredComponent]:
    buses, pins = {bus.name: bus for bus in Bus.objects.all()}, Pins()
    ended = set(Run.objects.filter(has_ended=True).values_list("program", "key"))
    for row in rows:
        bus = buses.get(row.settings.get("bus") or ("" if "transport" in row.settings else LOCAL_BUS))
        of_the_bus = f"{bus.revision} {bus.writable} {bus.enabled}" if bus else ""
        yield DesiredComponent(
            "program",
            row.name,
            f"{row.run_key} {of_the_bus}",
            row.enabled and (row.pk, row.run_key) not in ended,
            host=pins.host_of(f"program:{row}", row.settings.get("certified")),
        )


async def _run(context: Context) -> None:
    if row := await in_thread(Program.objects.filter(name=context.name, enabled=True).first):
        run, was_lost = await in_thread(claim_run, row, context.fence.epoch)
        if not run.has_ended:
            await Runner(row, run, context).run(was_lost)
    await asyncio.Future()


COMPONENT_KINDS.register(
    ComponentKind("program", lambda: program_components(Program.objects.all()), _run, moves_freely=False)
)
