"""Runs a publisher, a subscriber or a simulator in this process. See docs/programs.md."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from bus.certified.settings import Certification, default_name
from bus.certified.transport import CertifiedTransport
from bus.errors import BusboardError
from bus.files.lines import write_line
from bus.programs.console import Console, Tally
from bus.programs.definition import Program, ProgramError, Response, Template
from bus.programs.publisher import STANDALONE, deliver_backlog, naming
from bus.programs.subscriber import Subscriber
from bus.times import format_time
from bus.transports.base import BusKind, Transport
from cep.programs import build
from portal.client.ledgers import with_ledger
from portal.client.transports import open_transport, resolved
from portal.programs.formats.rows import select_rows

__all__ = ["Program", "Response", "Template", "run"]


def _installed_transport(program: Program) -> tuple[Transport, BusKind]:
    from importlib import import_module

    # Only a program that names an installation's bus loads Django.
    found: tuple[Transport, BusKind] = import_module("portal.programs.installed").transport_of(program)
    return found


async def _until_stopped(running: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(running)
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(RuntimeError, NotImplementedError):  # only the main thread hears signals
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task


def _certification(program: Program) -> Certification:
    """Its default name is not that of the same program on a server, whose messages it would take."""
    if not program.certified:
        raise ProgramError(f"{program.name} is not certified, so it has no backlog")
    named = program.certified.model_copy(
        update={"name": program.certified.name or default_name("run", program.name)}
    )
    return with_ledger(named, program.transport or program.bus or "local")


def _run(program: Program, record: Path | None, only_backlog: bool, console: Console) -> None:
    for setting in (
        each for each in ("message_list", "variable_set", "comparison") if getattr(program, each)
    ):
        raise ProgramError(
            f"{setting}: that is kept on a server; download the program there, and its file has all it needs"
        )
    with naming("transport" if program.transport else "bus"):
        transport, kind = (
            open_transport(program.transport) if program.transport else _installed_transport(program)
        )
    if only_backlog:
        if not Path((settings := _certification(program)).file).is_file():
            raise ProgramError(
                f"there is no ledger {settings.ledger}, so there is no backlog; check the path and the bus"
            )
        return asyncio.run(
            _until_stopped(deliver_backlog(CertifiedTransport(transport, kind, settings), console))
        )
    if program.select:
        with naming("select"):
            rows = select_rows(resolved(program.database), program.select)
        if not rows:
            return console.say("The SELECT gave no rows, so nothing is sent.", "warning")
        program = program.model_copy(update={"rows": rows})
    runner = build(program, kind)
    runner.rehearse()
    if program.certified:
        transport = CertifiedTransport(transport, kind, _certification(program), runner.patterns)
    with ExitStack() as stack:
        if record := record or (Path(f"{Path(program.name).name}.jsonl") if program.record else None):
            file = stack.enter_context(record.open("ab" if program.certified else "wb", buffering=0))
            console.on_received = lambda messages: file.write(
                b"".join(write_line(each) + b"\n" for each in messages)
            )
        running = (
            runner.run(transport, console, patient=False)
            if isinstance(runner, Subscriber)
            else runner.run(transport, console)
        )
        return asyncio.run(_until_stopped(running))


def run(program: Program, record: Path | None = None, *, only_backlog: bool = False) -> int:
    """Logs to standard error and reports to standard output. Returns 1 after any error, and otherwise 0."""
    console = Console(Tally(began_us=STANDALONE) if program.kind == "publisher" else Tally())
    console.on_line = lambda line: print(
        format_time(line.time_us), f"{line.level}:", line.text, file=sys.stderr, flush=True
    )
    try:
        _run(program, record, only_backlog, console)
    except (BusboardError, OSError) as error:
        console.say(str(error), "error")
    print(console.tally.summary(), flush=True)
    return int(console.tally.errors > 0)
