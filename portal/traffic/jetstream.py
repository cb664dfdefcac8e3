"""A NATS bus's JetStream streams. Their messages are read by the same routes as its log's."""

import asyncio
from weakref import WeakKeyDictionary

from pydantic import BaseModel, Field

from bus.times import format_time, from_datetime
from bus.transports.nats import NATS
from bus.transports.nats.jetstream import JetStream, StreamInfo
from portal.buses.models import Bus
from portal.core.errors import ForbiddenError, NotFoundError
from portal.core.http.pagination import page_of
from portal.core.http.schemas import PageParams
from portal.traffic.access_filter import AccessFilter

# For each bus, the revision of its settings and the client made with them.
_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[int, tuple[str, JetStream]]] = WeakKeyDictionary()


class JetStreamStream(BaseModel):
    name: str
    subjects: list[str]
    retention: str = Field(description="limits, interest or workqueue")
    messages: int
    bytes: int
    first_sequence: int | None
    first_time: str | None
    last_sequence: int | None
    last_time: str | None


class JetStreamList(BaseModel):
    items: list[JetStreamStream]
    next: str | None


def jetstream_of(bus: Bus) -> JetStream:
    if bus.bus_kind is not NATS:
        raise NotFoundError(f"bus {bus.name!r} is a {bus.kind} bus, and only NATS has JetStream")
    if not bus.enabled:
        raise ForbiddenError(
            f"bus {bus.name!r} is disabled, so its server is not asked; an admin can enable it"
        )
    clients = _clients.setdefault(asyncio.get_running_loop(), {})
    if bus.pk not in clients or clients[bus.pk][0] != bus.revision:
        clients[bus.pk] = bus.revision, JetStream(bus.connection_options())
    return clients[bus.pk][1]


async def list_streams(
    bus: Bus, params: PageParams, access_filter: AccessFilter | None = None
) -> JetStreamList:
    streams = {info.config.name: _stream(info) for info in await jetstream_of(bus).streams()}
    if access_filter and access_filter.admits:
        for stream in streams.values():
            stream.subjects = list(filter(access_filter.may_show, stream.subjects))
        streams = {name: stream for name, stream in streams.items() if stream.subjects}
    names, next_cursor = page_of(sorted(streams), params)
    return JetStreamList(items=[streams[name] for name in names], next=next_cursor)


def _stream(info: StreamInfo) -> JetStreamStream:
    config, state, has_any = info.config, info.state, info.state.messages > 0
    return JetStreamStream(
        name=config.name,
        subjects=config.subjects,
        retention=config.retention,
        messages=state.messages,
        bytes=state.bytes,
        first_sequence=state.first_seq if has_any else None,
        first_time=format_time(from_datetime(state.first_ts)) if has_any else None,
        last_sequence=state.last_seq if has_any else None,
        last_time=format_time(from_datetime(state.last_ts)) if has_any else None,
    )
