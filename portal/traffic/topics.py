from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext, suppress
from functools import partial

from bus.subjects import SubjectError
from bus.times import SECOND_US, now_us
from portal.accounts.roles import Principal
from portal.buses.claims import claiming
from portal.buses.decoders import BusDecoder
from portal.core.errors import UnavailableError
from portal.sockets.shared_frames import Frames
from portal.sockets.topics import NoParams, every_second, topic
from portal.traffic.access import BusReader, open_bus, open_buses
from portal.traffic.bus_status import bus_statuses
from portal.traffic.live.view import FeedView
from portal.traffic.messages.rows import compile_columns, filter_spec
from portal.traffic.schemas import BusList, FeedFrame, FeedParams, TreeFrame, TreeParams
from portal.traffic.subjects.tree_view import TreeView


def _check_still_there(reader: BusReader, decoder: BusDecoder) -> None:
    """A later bus of the same name has the same log, and perhaps other patterns and other readers."""
    if decoder.has_lost_its_bus:
        raise UnavailableError(f"bus {reader.bus} was deleted")


def _asking_for(reader: BusReader, params: FeedParams) -> AbstractAsyncContextManager[None]:
    """Has a bus that follows only so much take in the subjects of an open page."""
    bus, syntax = reader.bus, reader.bus.syntax
    pattern = syntax.trim(filter_spec(params).pattern)
    if bus.follow_clients and bus.bus_kind.has_limits and not syntax.covers(pattern, syntax.everything):
        with suppress(SubjectError):
            syntax.check_pattern(pattern)
            if reader.access_filter.may_show(pattern):
                return claiming(bus.name, reader.log.redis, pattern)
    return nullcontext()


@topic("buses", NoParams, BusList, shared=True, admits_restricted=True)
def buses(principal: Principal, params: NoParams) -> AsyncGenerator[BusList]:
    async def read() -> BusList:
        return BusList(items=await bus_statuses(await open_buses(principal)), next=None)

    return every_second(read)


@topic("subjects", TreeParams, TreeFrame, shared=True, admits_restricted=True)
async def subjects(principal: Principal, params: TreeParams) -> AsyncGenerator[TreeFrame]:
    reader = await open_bus(principal, params.bus)

    async def read() -> TreeFrame:
        _check_still_there(reader, reader.decoder)
        await reader.access_filter.catch_up(with_requests=False)
        index, now_second = reader.subjects(), now_us() // SECOND_US
        await index.refresh()
        return TreeView(index, params, now_second).frame()

    async with reader.decoder.kept_current():
        async for frame in every_second(read):
            yield frame


@topic("messages", FeedParams, FeedFrame, admits_restricted=True)
async def messages(principal: Principal, params: FeedParams) -> Frames:
    reader = await open_bus(principal, params.bus)
    decoder = reader.decoder
    columns = await compile_columns(params.columns, decoder)
    view = FeedView(reader, params, columns, partial(_check_still_there, reader, decoder))
    async with decoder.kept_current(), _asking_for(reader, params), aclosing(view.frames()) as frames:
        async for frame in frames:
            yield frame
