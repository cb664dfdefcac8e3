import sys
from pathlib import Path
from typing import Annotated

import typer

from bus.errors import BusboardError
from portal.cli.row_options import EncodingOption, charset_of
from portal.core.installation import open_installation

commands = typer.Typer()


@commands.command()
def apply(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="YAML, .ccl or a metric schema; - is standard input."),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would be created, changed, restarted and lost.")
    ] = False,
    drop_data: Annotated[
        bool, typer.Option("--drop-data", help="Apply a change that loses stored data.")
    ] = False,
    encoding: EncodingOption = None,
) -> None:
    """Create or update by name from YAML: all or nothing, deleting nothing."""
    open_installation()
    from portal.accounts.audit import command_line_principal
    from portal.configuration import sections
    from portal.configuration.items import Source, decode_text, read_text
    from portal.configuration.plans import LossError, Terms

    charset, piped = charset_of(encoding), "standard input"
    sources = [
        Source(piped, decode_text(sys.stdin.buffer.read(), piped, charset), Path.cwd(), charset)
        if str(path) == "-"
        else Source(str(path), read_text(path, charset), path.parent, charset)
        for path in files
    ]
    try:
        plan = sections.apply(command_line_principal(), sources, Terms(dry_run=dry_run, drop_data=drop_data))
    except LossError as error:
        losses = "".join(f"\n  {each}" for each in error.plan.losses)
        raise BusboardError(
            f"nothing was changed, because data would be lost:{losses}\nTo accept that, add --drop-data"
        ) from None
    # Once it is done, that something restarted is no longer news.
    for line in (plan if dry_run else plan.model_copy(update={"restarts": []})).lines():
        typer.echo(line)
    if not plan.steps:
        typer.echo("The files define nothing.", err=True)
    elif dry_run:
        typer.echo("This was a dry run: nothing was changed.", err=True)


@commands.command()
def export() -> None:
    """Print the configuration as YAML, without secrets."""
    open_installation()
    from portal.accounts.audit import command_line_principal
    from portal.configuration import sections

    sys.stdout.buffer.write(sections.export(command_line_principal()).encode())
