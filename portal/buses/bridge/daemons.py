"""The Daemons view of a bus: the bridge folds advisories into a record, and the API reads it."""

import asyncio
from collections.abc import Sequence
from itertools import islice
from typing import Any

import msgspec
from pydantic import BaseModel, Field
from redis.asyncio import Redis

from bus.log import Fence
from bus.message import Message
from bus.redis.client import KEY_PREFIX, REDIS_FAILURES, lua
from bus.times import format_time
from bus.transports.daemons import DaemonReports
from portal.buses.access import lacking
from portal.buses.models import Bus

MAX_LISTED = 1000

_STORE = lua("portal.buses.bridge", "store_fenced")
_STORE_SECONDS = 0.5


class DaemonHost(BaseModel):
    address: str
    last_seen: str
    stopped: bool
    version: str
    uptime_seconds: int | None
    clients: int | None
    totals: dict[str, int] = Field(
        description="Since the daemon started; each may be absent: messages_sent, messages_received, bytes_sent, "
        "bytes_received, retransmitted, packets_missed, inbound_loss, outbound_loss"
    )
    rates: dict[str, float] = Field(description="The same for each second, between its last two reports")


class Listener(BaseModel):
    pattern: str
    session: str
    user: str
    host: str


class DataLoss(BaseModel):
    time: str
    text: str


class Daemons(BaseModel):
    hosts: list[DaemonHost]
    listeners: list[Listener] = Field(description="Sorted by pattern")
    listeners_omitted: int = Field(description="Matches of the search beyond the first 1,000")
    losses: list[DataLoss] = Field(
        description="The latest slow-consumer and data-loss advisories, newest first"
    )
    not_tracked: int = Field(description="Hosts, sessions and listens past the limits")


def network_key(bus_name: str) -> str:
    return f"{KEY_PREFIX}daemons:{bus_name}"


async def load_reports(redis: Redis, bus: Bus) -> DaemonReports:
    """Empty for a kind that has no daemons."""
    if not (shape := bus.bus_kind.daemons):
        return DaemonReports()
    stored: Any = await redis.get(network_key(bus.name))
    return msgspec.msgpack.decode(stored, type=shape) if stored else shape()


class DaemonsWriter:
    """Stores in the background, since the bridge wakes only when something arrives."""

    def __init__(self, bus: Bus, redis: Redis, fence: Fence) -> None:
        self._bus = bus
        self._redis = redis
        self._fence = fence
        self._changed = asyncio.Event()

    async def __aenter__(self) -> None:
        self._network = await load_reports(self._redis, self._bus)
        self._storing = asyncio.create_task(self._keep_storing())

    async def __aexit__(self, *exception: object) -> None:
        self._storing.cancel()

    def add(self, advisories: Sequence[Message]) -> None:
        for advisory in advisories:
            self._network.add(advisory)
            self._changed.set()

    async def _keep_storing(self) -> None:
        store, keys = self._redis.register_script(_STORE), [network_key(self._bus.name), self._fence.key]
        while await self._changed.wait():
            self._changed.clear()
            try:
                await store(keys, [self._fence.epoch, msgspec.msgpack.encode(self._network)])
            except REDIS_FAILURES:  # the bridge reports it
                self._changed.set()
            await asyncio.sleep(_STORE_SECONDS)


async def read_daemons(redis: Redis, bus: Bus, search: str) -> Daemons:
    if not bus.bus_kind.daemons:
        raise lacking(bus, lambda kind: "daemons" if kind.daemons else None)
    network, wanted = await load_reports(redis, bus), search.strip().casefold()
    listens = sorted(
        (pattern, session, client.user, host)
        for session, client in network.clients.items()
        for host in [network.host_of(session)]
        for pattern in client.patterns
        if wanted in f"{pattern} {session} {client.user} {host}".casefold()
    )
    hosts = [
        DaemonHost(last_seen=format_time(host.seen_us), **msgspec.structs.asdict(host))
        for _, host in sorted(network.hosts.items())
    ]
    return Daemons(
        hosts=hosts,
        listeners=[
            Listener(**dict(zip(Listener.model_fields, each, strict=True)))
            for each in islice(listens, MAX_LISTED)
        ],
        listeners_omitted=max(len(listens) - MAX_LISTED, 0),
        losses=[DataLoss(time=format_time(loss.time_us), text=loss.text) for loss in network.losses],
        not_tracked=network.left_out,
    )
