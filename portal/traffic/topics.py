from collections.abc import AsyncGenerator
from contextlib import aclosing

from bus.times import SECOND_US, now_us
from portal.accounts.roles import Principal
from portal.sockets.topics import NoParams, every_second, topic
from portal.traffic.access import open_bus, open_buses
from portal.traffic.bus_status import bus_statuses
from portal.traffic.feed_view import FeedView
from portal.traffic.rows import compile_columns
from portal.traffic.schemas import BusList, FeedFrame, FeedParams, TreeFrame, TreeParams
from portal.traffic.tree_view import TreeView


@topic("buses", NoParams, BusList)
def buses(principal: Principal, params: NoParams) -> AsyncGenerator[BusList]:
    async def read() -> BusList:
        return BusList(items=await bus_statuses(await open_buses(principal)), next=None)

    return every_second(read)


@topic("subjects", TreeParams, TreeFrame)
async def subjects(principal: Principal, params: TreeParams) -> AsyncGenerator[TreeFrame]:
    reader = await open_bus(principal, params.bus)

    async def read() -> TreeFrame:
        index, now_second = reader.subjects(), now_us() // SECOND_US
        await index.refresh()
        return TreeView(index, params, now_second).frame()

    async for frame in every_second(read):
        yield frame


@topic("messages", FeedParams, FeedFrame)
async def messages(principal: Principal, params: FeedParams) -> AsyncGenerator[FeedFrame]:
    reader = await open_bus(principal, params.bus)
    view = FeedView(reader, params, await compile_columns(params.columns, reader.decoder))
    async with reader.decoder.kept_current(), aclosing(view.frames()) as frames:
        async for frame in frames:
            yield frame
