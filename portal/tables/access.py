"""The one way to tables, so that access is decided in one place."""

from portal.accounts.roles import Principal, Role
from portal.runtime.connections import in_thread
from portal.streams.access import pick
from portal.tables.models import Table, all_tables


async def open_tables(principal: Principal) -> dict[str, Table]:
    principal.require(Role.VIEWER)
    return await in_thread(lambda: {table.name: table for table in all_tables()})


async def open_table(principal: Principal, name: str) -> Table:
    return pick("table", name, await open_tables(principal))
