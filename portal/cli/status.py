import asyncio
from typing import Annotated

import typer

from portal.core.installation import open_installation

commands = typer.Typer()


@commands.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False) -> None:
    """Show the workers and the components."""
    open_installation(running=True)
    from portal.runtime.status import read_status

    current = asyncio.run(read_status())
    if as_json:
        typer.echo(current.model_dump_json())
        return

    from rich.console import Console
    from rich.table import Table

    workers = Table("Worker", "Host", "Zone", "Process", "Components", "CPU", box=None)
    for worker in current.workers:
        workers.add_row(
            worker.name,
            worker.host,
            worker.zone,
            str(worker.pid),
            str(worker.components),
            f"{worker.cpu_percent}%",
        )
    components = Table(
        "Component", "Kind", "State", "Worker", "Per second", "Dropped", "Last error", box=None
    )
    for each in current.components:
        numbers = (f"{each.rate:,.0f}", f"{each.dropped:,}")
        kind = (
            f"{each.kind} {each.role} of partition {each.part.partition('/')[0]}" if each.role else each.kind
        )
        components.add_row(each.name, kind, each.state, each.worker, *numbers, each.last_error)
    Console(markup=False, emoji=False).print(workers, "", components)
