"""The one way to streams' rows, so that access is decided in one place."""

from collections.abc import Mapping
from typing import TypeVar

from portal.accounts.roles import Principal, Role
from portal.configuration.items import suggestion
from portal.errors import NotFoundError
from portal.runtime.connections import in_thread
from portal.streams.models import Stream
from portal.streams.plumbing import Plumbing

T = TypeVar("T")


async def open_plumbing(principal: Principal) -> Plumbing:
    principal.require(Role.VIEWER)
    return await in_thread(Plumbing)


def pick(noun: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise NotFoundError(
            f"there is no {noun} {name[:80]!r}; {suggestion(name, known) if known else 'add it first'}"
        )
    return known[name]


async def open_stream(principal: Principal, name: str) -> Stream:
    principal.require(Role.VIEWER)
    return pick(
        "stream", name, await in_thread(lambda: {stream.name: stream for stream in Stream.objects.all()})
    )
