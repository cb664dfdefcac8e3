import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from bus.errors import BusboardError
from bus.message import Message
from portal.installation import open_installation

commands = typer.Typer()

BusOption = Annotated[str, typer.Option(metavar="NAME", help="The bus to use.")]


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """A file is read twice, to check it before any of it is sent. A pipe has to be copied for that."""
    is_standard_input = str(path) == "-"
    if not is_standard_input and (path.is_file() or path.is_dir() or not path.exists()):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input.jsonl")
        with sys.stdin.buffer if is_standard_input else path.open("rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


@commands.command()
def send(
    subject: Annotated[str | None, typer.Argument(metavar="SUBJECT", show_default=False)] = None,
    texts: Annotated[list[str] | None, typer.Argument(metavar="TEXT...", help="One message each.")] = None,
    bus: BusOption = "local",
    file: Annotated[Path | None, typer.Option(help="Message lines; - is standard input.")] = None,
) -> None:
    """Publish texts on a subject, or the messages of a file."""
    if (subject is not None) == (file is not None) or (subject is not None and not texts):
        raise BusboardError("give either SUBJECT and TEXT (use '' for an empty message), or --file FILE")
    open_installation(running=True)
    from bus.files import read_messages
    from portal.accounts.audit import command_line_principal
    from portal.traffic import sending

    principal = command_line_principal()
    if file:
        with _rereadable(file) as path:
            sent = asyncio.run(sending.send(principal, bus, lambda: read_messages(path)))
    else:
        messages = [Message(subject or "", os.fsencode(text)) for text in texts or ()]
        sent = asyncio.run(sending.send(principal, bus, lambda: messages))
    typer.echo(f"Sent {sent:,} {'message' if sent == 1 else 'messages'} on {bus}.", err=True)


@commands.command()
def listen(
    subjects: Annotated[list[str], typer.Argument(metavar="SUBJECT...", help="Subjects or patterns.")],
    bus: BusOption = "local",
    where: Annotated[
        str, typer.Option(metavar="EXPR", help="Print only messages for which this holds.")
    ] = "",
    count: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print message lines.")] = False,
) -> None:
    """Print messages as they arrive."""
    open_installation(running=True)
    from bus.files.lines import write_line
    from portal.cli.listening import checked_filter, print_messages, readable_line
    from portal.traffic.access import find_bus

    chosen = find_bus(bus)
    if not chosen.enabled:
        raise BusboardError(f"bus {bus!r} is disabled; an admin can enable it")
    message_filter = checked_filter(subjects, where, chosen.syntax)
    line_of = write_line if as_json else readable_line
    with suppress(KeyboardInterrupt):
        asyncio.run(print_messages(chosen.transport(), subjects, message_filter, line_of, count))
