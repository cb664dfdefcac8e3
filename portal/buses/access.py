"""Finding a bus, among those that the caller may read. It blocks on SQL."""

from collections.abc import Callable

from bus.transports import KINDS
from bus.transports.base import BusKind
from portal.accounts.roles import Principal, Role
from portal.buses.models import Bus
from portal.core.errors import NotFoundError


def readable_buses(principal: Principal) -> list[Bus]:
    principal.require(Role.VIEWER)
    restriction = principal.restriction
    # Without its kind, nobody can tell which subjects a role's patterns mean.
    return [
        bus
        for bus in Bus.objects.all()
        if not restriction or (bus.kind in KINDS and restriction.rule_for(bus.name, bus.kind))
    ]


def find_bus(name: str, principal: Principal | None = None) -> Bus:
    """A bus that is closed to `principal` does not exist."""
    buses = {bus.name: bus for bus in (readable_buses(principal) if principal else Bus.objects.all())}
    if name not in buses:
        fix = f"use one of {', '.join(buses)}, or add it" if buses else "ask an admin for access to one"
        raise NotFoundError(f"there is no bus {name[:80]!r}; {fix}")
    return buses[name]


def lacking(bus: Bus, name_in: Callable[[BusKind], str | None]) -> NotFoundError:
    """`name_in` gives what a kind calls the capability that this bus lacks, if it has it."""
    owners = " and ".join(f"{kind.title} has {name_in(kind)}" for kind in KINDS.having(name_in))
    return NotFoundError(f"bus {bus.name!r} is a {bus.kind} bus, and only {owners}")
