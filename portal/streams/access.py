"""The one way to streams' rows, so that access is decided in one place."""

from collections.abc import Iterable

from portal.accounts.roles import Principal, Role
from portal.parameters import pick
from portal.runtime.connections import in_thread
from portal.streams.models import Stream
from portal.streams.plumbing import Plumbing


def _granted(principal: Principal, streams: Iterable[Stream]) -> dict[str, Stream]:
    return {stream.name: stream for stream in streams if is_stream_granted(principal, stream)}


def is_stream_granted(principal: Principal, stream: Stream) -> bool:
    """A table's streams hold its rows, so they go with the table."""
    if stream.table_name:
        return principal.is_granted("tables", stream.table_name)
    return principal.is_granted("streams", stream.name)


async def open_plumbing(principal: Principal) -> Plumbing:
    principal.require(Role.VIEWER)
    plumbing = await in_thread(Plumbing)
    if principal.restriction:
        # Their settings, texts and examples tell of what is not granted.
        plumbing.adapters, plumbing.queries = {}, {}
        plumbing.streams = _granted(principal, plumbing.streams.values())
    return plumbing


async def open_stream(principal: Principal, name: str) -> Stream:
    principal.require(Role.VIEWER)
    return pick("stream", name, await in_thread(_granted, principal, Stream.objects.all()))
