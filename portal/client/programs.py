"""Runs a publisher, a subscriber or a simulator in this process. See docs/programs.md."""

import asyncio
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from bus.certified.transport import CertifiedTransport
from bus.errors import BusboardError
from bus.files.lines import write_line
from bus.programs.console import Console, Tally
from bus.programs.definition import Program, ProgramError, Response, Template
from bus.programs.publisher import STANDALONE, Publisher, naming
from bus.programs.subscriber import Subscriber
from bus.times import format_time
from bus.transports.base import BusKind, Transport
from cep.programs import build
from portal.client.transports import open_transport, resolved
from portal.programs.formats.rows import select_rows

__all__ = ["Program", "Response", "Template", "run"]


def _installed_transport(program: Program) -> tuple[Transport, BusKind]:
    from importlib import import_module

    # Only a program that names an installation's bus loads Django.
    found: tuple[Transport, BusKind] = import_module("portal.programs.installed").transport_of(program)
    return found


async def _until_stopped(runner: Publisher | Subscriber, transport: Transport, console: Console) -> None:
    running = (
        runner.run(transport, console, patient=False)
        if isinstance(runner, Subscriber)
        else runner.run(transport, console)
    )
    task = asyncio.create_task(running)
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(RuntimeError, NotImplementedError):  # only the main thread hears signals
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task


def _run(program: Program, record: Path | None, console: Console) -> None:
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
    if program.select:
        with naming("select"):
            rows = select_rows(resolved(program.database), program.select)
        if not rows:
            return console.say("The SELECT gave no rows, so nothing is sent.", "warning")
        program = program.model_copy(update={"rows": rows})
    runner = build(program, kind)
    runner.rehearse()
    if program.certified:
        transport = CertifiedTransport(transport, kind, program.certified, runner.patterns)
    with ExitStack() as stack:
        if record := record or (Path(f"{Path(program.name).name}.jsonl") if program.record else None):
            file = stack.enter_context(record.open("ab" if program.certified else "wb", buffering=0))
            console.on_received = lambda messages: file.write(
                b"".join(write_line(each) + b"\n" for each in messages)
            )
        return asyncio.run(_until_stopped(runner, transport, console))


def run(program: Program, record: Path | None = None) -> int:
    """Logs to standard error and reports to standard output. Returns 1 after any error, and otherwise 0."""
    console = Console(Tally(began_us=STANDALONE) if program.kind == "publisher" else Tally())
    console.on_line = lambda line: print(
        format_time(line.time_us), f"{line.level}:", line.text, file=sys.stderr, flush=True
    )
    try:
        _run(program, record, console)
    except (BusboardError, OSError) as error:
        console.say(str(error), "error")
    print(console.tally.summary(), flush=True)
    return int(console.tally.errors > 0)
