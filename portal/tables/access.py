"""The one way to tables, so that access is decided in one place."""

from portal.accounts.roles import Principal, Role
from portal.parameters import pick
from portal.runtime.connections import in_thread
from portal.tables.models import Table, all_tables


async def open_tables(principal: Principal) -> dict[str, Table]:
    principal.require(Role.VIEWER)
    # Django takes as long to compile the ordering as the rest of the query.
    tables = await in_thread(lambda: sorted(all_tables().order_by(), key=lambda table: table.name))
    return principal.granted("tables", {table.name: table for table in tables})


async def open_table(principal: Principal, name: str) -> Table:
    return pick("table", name, await open_tables(principal))
