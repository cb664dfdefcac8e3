"""Programs with their live states."""

from collections.abc import Sequence

import msgspec

from bus.programs.console import Tally
from bus.times import format_time
from portal.buses.models import LOCAL_BUS
from portal.certified.models import Correspondent
from portal.certified.storage import Pins
from portal.core.db.connections import in_thread
from portal.programs import schemas
from portal.programs.components import program_components
from portal.programs.models import Program, Run
from portal.programs.services import PROGRAMS
from portal.runtime.schemas import ComponentStatus
from portal.runtime.status import status_of

_STATES = {"running": "running", "retrying": "failing", "degraded": "failing", "failed": "failing"}


def _console(
    row: Program, run: Run | None, status: ComponentStatus, known: Correspondent | None
) -> schemas.ProgramConsole:
    is_current = run is not None and run.key == row.run_key
    run = run if is_current or not row.enabled else None
    tally, state = (
        run.tally() if run else Tally(),
        _STATES.get(status.state, "starting") if row.enabled else "stopped",
    )
    if run and is_current and run.has_ended:
        state = "failed" if tally.errors else "finished"
    if known and known.is_delivering and state in ("stopped", "finished", "failed"):
        state = "delivering"
    last_error = next((line.text for line in reversed(tally.log) if line.level == "error"), "")
    recording = run.recording if run else None
    return schemas.ProgramConsole.model_validate(
        {
            "name": row.name,
            "kind": row.settings["kind"],
            "description": row.settings.get("description", ""),
            "bus": row.settings.get("bus") or ("" if "transport" in row.settings else LOCAL_BUS),
            "owner": row.owner,
            "state": state,
            "problem": (status.last_error or "") if state in ("failing", "delivering") else last_error,
            "rate": status.rate if state == "running" else 0,
            "counters": msgspec.structs.asdict(tally),
            "backlog": known.backlog if known else {},
            "latency_ms": tally.percentiles_ms(),
            "recording": recording and recording.pk,
            "recording_bus": recording.bus_name if recording else "",
            "log": _newest_first(tally.log),
            "messages": _newest_first(tally.latest),
        }
    )


def _newest_first(items: Sequence[msgspec.Struct]) -> list[dict[str, object]]:
    return [
        each | {"time": format_time(each["time_us"])} for each in map(msgspec.structs.asdict, reversed(items))
    ]


async def _consoles(rows: Sequence[Program]) -> list[schemas.ProgramConsole]:
    runs = {
        run.program_id: run
        for run in await in_thread(
            list, Run.objects.filter(program__in=rows).select_related("recording__bus")
        )
    }
    pins = Pins()
    status = await status_of(await in_thread(list, program_components(rows, pins)))
    known = await in_thread(list, (pins.correspondent(f"program:{row}", row.certification) for row in rows))
    return [
        _console(row, runs.get(row.pk), each, own)
        for row, each, own in zip(rows, status.components, known, strict=True)
    ]


async def program_console(name: str) -> schemas.ProgramConsole:
    return (await _consoles([await in_thread(PROGRAMS.named, name)]))[0]


async def program_infos(rows: Sequence[Program]) -> list[schemas.ProgramInfo]:
    return [
        schemas.ProgramInfo.model_validate(each.model_dump(exclude={"log", "messages"}))
        for each in await _consoles(rows)
    ]
