"""The status of components, as it is now."""

from portal.accounts.roles import Principal
from portal.core.db.connections import shared_redis
from portal.core.db.memos import Speculation
from portal.runtime import leases
from portal.runtime.component import DesiredComponent
from portal.runtime.listing import desired_components
from portal.runtime.schemas import ComponentStatus, Status
from portal.runtime.states import status_in

_listing = Speculation(desired_components)


async def status_of(components: list[DesiredComponent]) -> Status:
    return status_in(await leases.read_cluster(shared_redis(), (each.id for each in components)), components)


async def read_status() -> Status:
    return await _listing(status_of)


def shown_status(principal: Principal, status: ComponentStatus) -> ComponentStatus:
    """An error may quote a subject or a value."""
    hidden = {"last_error": None, "last_error_time": None}
    return status.model_copy(update=hidden) if principal.restriction else status
