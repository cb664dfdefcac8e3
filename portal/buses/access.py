"""Finding a bus, among those that the caller may read. It blocks on SQL."""

from portal.accounts.roles import Principal, Role
from portal.buses.models import Bus
from portal.core.errors import NotFoundError


def readable_buses(principal: Principal) -> list[Bus]:
    principal.require(Role.VIEWER)
    restriction = principal.restriction
    return [bus for bus in Bus.objects.all() if not restriction or restriction.rule_for(bus.name, bus.kind)]


def find_bus(name: str, principal: Principal | None = None) -> Bus:
    """A bus that is closed to `principal` does not exist."""
    buses = {bus.name: bus for bus in (readable_buses(principal) if principal else Bus.objects.all())}
    if name not in buses:
        fix = f"use one of {', '.join(buses)}, or add it" if buses else "ask an admin for access to one"
        raise NotFoundError(f"there is no bus {name[:80]!r}; {fix}")
    return buses[name]
