"""The commands that run Busboard: all of it, or one process of it."""

import socket
from typing import Annotated

import typer

from portal.installation import load_django, open_installation

commands = typer.Typer()

_SEPARATELY = "Separate processes"
Host = Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]


@commands.command()
def up(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    public_url: Annotated[
        str,
        typer.Option(envvar="BUSBOARD_PUBLIC_URL", help="The address that browsers use, if behind a proxy."),
    ] = "",
    workers: Annotated[
        int, typer.Option(min=1, max=64, help="Component workers; up to one for each core.")
    ] = 2,
    demo: Annotated[
        bool, typer.Option("--demo", help="Publish a simulated trading floor on the local bus.")
    ] = False,
) -> None:
    """Run everything: Redis, the web pages, the workers and the scheduler."""
    from portal.launch.up import Launcher

    Launcher(host, port, public_url, workers, demo).run()


@commands.command(rich_help_panel=_SEPARATELY)
def migrate() -> None:
    """Create or upgrade the database, and its first admin. `up` does this by itself."""
    load_django()
    from portal.launch import database

    database.migrate()
    typer.echo(
        f"The database is ready. `busboard user link {database.first_admin()}` prints a login link.", err=True
    )


@commands.command(rich_help_panel=_SEPARATELY)
def web(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the pages, the API and the sockets."""
    from portal.launch.checks import check_port_is_free

    check_port_is_free(host, port)
    # Imported before Django: it has to choose Twisted's event loop first.
    from portal.launch.web import serve

    open_installation(running=True)
    serve(host, port)


@commands.command(rich_help_panel=_SEPARATELY)
def worker(
    name: Annotated[
        str, typer.Option(help="Keep it the same across restarts.", show_default="the host's name")
    ] = "",
    tasks: Annotated[
        bool, typer.Option("--tasks", help="Run background tasks instead of components.")
    ] = False,
    peers: Annotated[
        int, typer.Option(min=1, help="How many workers start together, and wait for each other.")
    ] = 1,
    zone: Annotated[
        str,
        typer.Option(
            envvar="BUSBOARD_ZONE", help="Its availability zone. A table's replicas spread over zones."
        ),
    ] = "",
) -> None:
    """Run components, such as bridges."""
    open_installation(running=True)
    from portal.runtime.worker import run_component_worker, run_task_worker

    if tasks:
        run_task_worker(name or socket.gethostname())
    else:
        run_component_worker(name or socket.gethostname(), peers, zone)


@commands.command(rich_help_panel=_SEPARATELY)
def scheduler() -> None:
    """Start background tasks when they are due."""
    open_installation(running=True)
    from portal.runtime.worker import run_scheduler

    run_scheduler()
