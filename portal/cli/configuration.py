import sys
from pathlib import Path
from typing import Annotated

import typer

from portal.cli.row_options import EncodingOption, charset_of
from portal.core.installation import open_installation

commands = typer.Typer()


@commands.command()
def apply(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="YAML, .ccl or a metric schema; - is standard input."),
    ],
    encoding: EncodingOption = None,
) -> None:
    """Create or update by name from YAML: all or nothing, deleting nothing."""
    open_installation()
    from portal.accounts.audit import command_line_principal
    from portal.configuration import sections
    from portal.configuration.items import Source, decode_text, read_text

    charset, piped = charset_of(encoding), "standard input"
    sources = [
        Source(piped, decode_text(sys.stdin.buffer.read(), piped, charset), Path.cwd(), charset)
        if str(path) == "-"
        else Source(str(path), read_text(path, charset), path.parent, charset)
        for path in files
    ]
    outcomes = sections.apply(command_line_principal(), sources)
    for target, result in outcomes:
        typer.echo(f"{target} {result}")
    if not outcomes:
        typer.echo("The files define nothing.", err=True)


@commands.command()
def export() -> None:
    """Print the configuration as YAML, without secrets."""
    open_installation()
    from portal.accounts.audit import command_line_principal
    from portal.configuration import sections

    sys.stdout.buffer.write(sections.export(command_line_principal()).encode())
