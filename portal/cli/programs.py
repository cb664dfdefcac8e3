import asyncio
from pathlib import Path
from typing import Annotated

import typer

from bus.errors import BusboardError
from portal.cli.direct import FLAGS, Daemon, Network, Service, given_options, kind_taking, settings_at
from portal.cli.row_options import EncodingOption, charset_of
from portal.core.installation import open_installation

commands = typer.Typer()


def _pairs(flag: str, given: list[str]) -> dict[str, str]:
    for text in (text for text in given if "=" not in text):
        raise BusboardError(f"{flag} is {text!r}; write it as NAME=VALUE")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in given)}


@commands.command()
def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A program, as YAML or XML.")],
    var: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Overrides a variable.")] = None,
    name: Annotated[str, typer.Option(help="Which program, where the file has several.")] = "",
    url: Annotated[str, typer.Option(help="A broker's URL, in place of the file's bus.")] = "",
    transport: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A setting of the connection, such as kind or client_id."),
    ] = None,
    database: Annotated[str, typer.Option(metavar="URL", help="In place of the file's database.")] = "",
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write what it receives as message lines.")
    ] = None,
    backlog: Annotated[
        bool, typer.Option("--backlog", help="Only deliver what its certified listeners have not confirmed.")
    ] = False,
    service: Service = None,
    network: Network = None,
    daemon: Daemon = None,
    encoding: EncodingOption = None,
) -> None:
    """Run a publisher, a subscriber or a simulator, with no server. It exits with 1 after any error."""
    from portal.client import programs
    from portal.programs.formats.files import read_program_file

    program = read_program_file(file.read_bytes(), str(file), file.parent, name, charset_of(encoding))
    program.variables |= _pairs("--var", var or [])
    program.database = database or program.database
    direct = given_options(service=service, network=network, daemon=daemon)
    if url and direct:
        raise BusboardError(f"give either --url, or {FLAGS}")
    settings = _pairs("--transport", transport or [])
    if url:
        program.transport = settings_at(url, (program.transport | settings).get("kind", "").lower())
    elif direct:
        program.transport = {"kind": kind_taking(*direct)[0].name, **direct}
    program.transport |= settings
    raise typer.Exit(programs.run(program, record, only_backlog=backlog))


@commands.command()
def deliver(
    program: Annotated[str, typer.Argument(metavar="PROGRAM", help="One of the installation's.")],
) -> None:
    """Have a stopped certified program deliver its backlog, and wait until that is confirmed."""
    open_installation(running=True)
    from portal.accounts.audit import command_line_principal
    from portal.programs import overview, services

    async def wait() -> None:
        told = ""
        while (console := await overview.program_console(program)).state == "delivering":
            owed = ", ".join(f"{name} to confirm {count:,}" for name, count in console.backlog.items())
            if owed and (news := console.problem or f"Waiting for {owed}.") != told:
                typer.echo(told := news, err=True)
            await asyncio.sleep(0.5)
        if console.backlog:
            raise BusboardError(
                f"its backlog was not delivered: {console.problem or 'it was started or stopped'}"
            )

    services.deliver_backlog(command_line_principal(), program)
    asyncio.run(wait())
    typer.echo("Its backlog is empty.", err=True)
