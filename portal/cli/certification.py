"""The options of `send` and `listen` for certified delivery."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bus.errors import BusboardError

if TYPE_CHECKING:
    from bus.certified.settings import Certification

_PANEL = "Certified delivery"

Name = Annotated[
    str, typer.Option("--cm-name", "-cmname", metavar="NAME", rich_help_panel=_PANEL, help="Its own name.")
]
LedgerFile = Annotated[
    Path | None,
    typer.Option(
        "--ledger",
        "-ledger",
        metavar="FILE",
        rich_help_panel=_PANEL,
        help="By default one for this name and bus; or :memory:.",
    ),
]
Listeners = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", rich_help_panel=_PANEL, help="A listener to register beforehand."),
]
TimeLimit = Annotated[
    str, typer.Option(metavar="TIME", rich_help_panel=_PANEL, help="Give a message up after this long.")
]
Sync = Annotated[bool, typer.Option(rich_help_panel=_PANEL, help="Wait for the disk at each batch.")]
RequestOld = Annotated[
    bool, typer.Option(rich_help_panel=_PANEL, help="Take what was sent to this name before.")
]


def certification(
    bus: str | Mapping[str, str], name: str, ledger: Path | None, **options: Any
) -> "Certification | None":
    if not (name or ledger or options.get("listeners") or options.get("time_limit")):
        if not all(options.get(each, True) for each in ("sync", "request_old")):
            raise BusboardError(
                "--no-sync and --no-request-old are for certified delivery; give --cm-name too"
            )
        return None
    from bus.certified.settings import Certification
    from portal.client.ledgers import with_ledger

    return with_ledger(Certification.read({"name": name, "ledger": str(ledger or ""), **options}), bus)
