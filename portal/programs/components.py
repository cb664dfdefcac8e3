import asyncio
from collections.abc import Iterable, Iterator

from portal.buses.models import LOCAL_BUS, Bus
from portal.certified.storage import Pins
from portal.core.db.connections import in_thread
from portal.programs.models import Program, Run
from portal.programs.runner import Runner, claim_backlog, claim_run
from portal.runtime.component import COMPONENT_KINDS, ComponentKind, Context, DesiredComponent


def program_components(rows: Iterable[Program], pins: Pins | None = None) -> Iterator[DesiredComponent]:
    buses, pins = {bus.name: bus for bus in Bus.objects.all()}, pins or Pins()
    ended = set(Run.objects.filter(has_ended=True).values_list("program", "key"))
    for row in rows:
        component, settings = f"program:{row}", row.certification
        is_running, known = (
            row.enabled and (row.pk, row.run_key) not in ended,
            pins.correspondent(component, settings),
        )
        is_delivering = bool(known and known.is_delivering and not is_running)
        bus = buses.get(row.settings.get("bus") or ("" if "transport" in row.settings else LOCAL_BUS))
        of_the_bus = f"{bus.revision} {bus.writable} {bus.enabled}" if bus else ""
        yield DesiredComponent(
            "program",
            row.name,
            f"{row.run_key} {of_the_bus}{' backlog' * is_delivering}",
            is_running or is_delivering,
            pin=pins.pin(component, settings),
        )


async def _run(context: Context) -> None:
    if row := await in_thread(Program.objects.filter(name=context.name, enabled=True).first):
        run, was_lost = await in_thread(claim_run, row, context.fence.epoch)
        if not run.has_ended:
            await Runner(row, run, context).run(was_lost)
    if claimed := await in_thread(claim_backlog, context.name, context.fence.epoch):
        await Runner(*claimed, context).deliver()
    await asyncio.Future()


COMPONENT_KINDS.register(
    ComponentKind("program", lambda: program_components(Program.objects.all()), _run, moves_freely=False)
)
