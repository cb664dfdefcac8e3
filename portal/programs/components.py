import asyncio

from portal.certified.holding import pinned_host
from portal.programs.models import Program, Run
from portal.programs.running import Runner, claim_run
from portal.runtime.component import ComponentKind, Context, Wanted, register_kind
from portal.runtime.connections import in_thread
from portal.traffic.models import LOCAL_BUS, Bus


def program_component(row: Program) -> Wanted:
    bus = Bus.objects.filter(
        name=row.settings.get("bus") or ("" if "transport" in row.settings else LOCAL_BUS)
    ).first()
    of_the_bus = f"{bus.revision} {bus.writable} {bus.enabled}" if bus else ""
    runs = row.enabled and not Run.objects.filter(program=row, key=row.run_key, has_ended=True).exists()
    return Wanted(
        "program",
        row.name,
        f"{row.run_key} {of_the_bus}",
        runs,
        host=pinned_host(f"program:{row}", row.settings.get("certified")),
    )


async def _run(context: Context) -> None:
    if row := await in_thread(Program.objects.filter(name=context.name, enabled=True).first):
        run, was_lost = await in_thread(claim_run, row, context.fence.epoch)
        if not run.has_ended:
            await Runner(row, run, context).run(was_lost)
    await asyncio.Future()


register_kind(
    ComponentKind("program", lambda: map(program_component, Program.objects.all()), _run, moves_freely=False)
)
