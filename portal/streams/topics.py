import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from portal.accounts.roles import Principal
from portal.sockets.topics import NoParams, every_second, topic
from portal.streams import overview
from portal.streams.access import open_plumbing
from portal.streams.queries.live import LiveQuery
from portal.streams.schemas import Dataflow, LiveFrame, LiveParams


@topic("dataflow", NoParams, Dataflow, shared=True, admits_restricted=True)
def dataflow(principal: Principal, params: NoParams) -> AsyncGenerator[Dataflow]:
    async def read() -> Dataflow:
        return await overview.dataflow(principal)

    return every_second(read)


@topic("query", LiveParams, LiveFrame, admits_restricted=True)
async def query(principal: Principal, params: LiveParams) -> AsyncGenerator[LiveFrame]:
    live = await asyncio.to_thread(LiveQuery, principal, params, await open_plumbing(principal))
    async with aclosing(live.frames()) as frames:
        async for frame in frames:
            yield frame
