"""The flags with which a command goes straight to a broker, with no installation."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bus.transports.base import BusKind
    from bus.transports.capabilities import NativeTools

FLAGS = "-service, -network and -daemon"
_PANEL = "Straight to a Rendezvous daemon, with no installation"
Service = Annotated[
    str | None, typer.Option("-service", "--service", rich_help_panel=_PANEL, help="Such as 7500.")
]
Network = Annotated[
    str | None, typer.Option("-network", "--network", rich_help_panel=_PANEL, help="Such as lan0.")
]
Daemon = Annotated[
    str | None, typer.Option("-daemon", "--daemon", rich_help_panel=_PANEL, help="Such as tcp:7500.")
]


def given_options(**flags: str | None) -> dict[str, str]:
    return {name: value for name, value in flags.items() if value is not None}


def kind_taking(*flags: str) -> tuple["BusKind", "NativeTools"]:
    """The kind whose own programs take these flags."""
    from bus.transports import KINDS

    return next(
        (kind, kind.native_tools)
        for kind in KINDS.values()
        if kind.native_tools and set(flags) <= {option.name for option in kind.options}
    )


def settings_at(url: str, kind_name: str = "") -> dict[str, str]:
    """With no kind if none has its scheme. `kind_name` chooses where several have."""
    from bus.errors import BusboardError
    from bus.transports import KINDS

    scheme = url.partition(":")[0].lower()
    names = [kind.name for kind in KINDS.values() if scheme in kind.schemes] or [""]
    if len(names) > 1 and kind_name not in names:
        choices = " or ".join(f"--transport kind={name}" for name in names)
        raise BusboardError(f"{scheme}:// does not say which kind of bus it is; add {choices}")
    return {"kind": kind_name if kind_name in names else names[0], "url": url}
