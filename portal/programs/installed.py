"""For a standalone program that names a bus of this machine's installation."""

from bus.errors import BusboardError
from bus.programs.definition import Program, ProgramError
from bus.transports.base import BusKind, Transport
from portal.core.installation import open_installation


def transport_of(program: Program) -> tuple[Transport, BusKind]:
    try:
        open_installation(running=(program.bus or "local") == "local")
    except BusboardError as error:
        raise ProgramError(f"{error}; or give the program a `transport`, or `busboard run` a --url") from None
    from portal.accounts.audit import audit, command_line_principal
    from portal.programs.references import connection_of

    bus = connection_of(program)
    audit(command_line_principal(), "start", f"program {program.name}", f"standalone, on bus {bus}")
    return bus.transport(), bus.bus_kind
