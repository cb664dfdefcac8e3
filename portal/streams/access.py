"""The one way to streams' rows, so that access is decided in one place."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from portal.accounts.roles import Principal, Role
from portal.core.db.connections import in_thread
from portal.core.db.memos import Speculation
from portal.core.http.parameters import pick
from portal.streams.models import Stream
from portal.streams.topology import Topology, current_topology

T = TypeVar("T")

_topology = Speculation(current_topology)


def _granted(principal: Principal, streams: Iterable[Stream]) -> dict[str, Stream]:
    return {stream.name: stream for stream in streams if is_stream_granted(principal, stream)}


def is_stream_granted(principal: Principal, stream: Stream) -> bool:
    """A table's streams hold its rows, so they go with the table."""
    if stream.table_name:
        return principal.is_granted("tables", stream.table_name)
    return principal.is_granted("streams", stream.name)


async def open_plumbing(principal: Principal) -> Topology:
    """Its own, for whoever goes on to run something with it."""
    principal.require(Role.VIEWER)
    return _as_granted(principal, await in_thread(Topology))


async def view_plumbing(principal: Principal) -> Topology:
    """Only to be looked at, since others have the same."""
    principal.require(Role.VIEWER)
    return _as_granted(principal, await in_thread(current_topology))


async def from_plumbing(principal: Principal, show: Callable[[Topology], Awaitable[T]]) -> T:
    """What `show` makes of `view_plumbing`, but sooner. It may first be given one that is out of date."""
    principal.require(Role.VIEWER)
    return await _topology(lambda topology: show(_as_granted(principal, topology)))


def _as_granted(principal: Principal, topology: Topology) -> Topology:
    if not principal.restriction:
        return topology
    # The settings, texts and examples of adapters and queries tell of what is not granted.
    return topology.of_streams_alone(_granted(principal, topology.streams.values()))


async def open_stream(principal: Principal, name: str) -> Stream:
    principal.require(Role.VIEWER)
    return pick("stream", name, await in_thread(_granted, principal, Stream.objects.all()))
