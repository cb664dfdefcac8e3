from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.sockets.topics import NoParams, on_change, topic
from portal.tables.access import open_tables
from portal.tables.overview import table_info
from portal.tables.rows.reads import grid_frames
from portal.tables.schemas import GridFrame, GridParams, TableList

topic("grid", GridParams, GridFrame, admits_restricted=True)(grid_frames)


@topic("tables", NoParams, TableList, shared=True, admits_restricted=True)
def tables(principal: Principal, params: NoParams) -> AsyncGenerator[TableList]:
    async def read() -> TableList:
        return TableList(
            items=[await table_info(principal, each) for each in (await open_tables(principal)).values()],
            next=None,
        )

    return on_change(read, pause_seconds=0.5)
