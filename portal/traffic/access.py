"""The one way to a bus's traffic, so that access is decided in one place, before any filter runs."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Protocol

from bus.log import Entry, Extent, Log
from bus.subjects import Matcher
from bus.transports.nats.stream_history import StreamHistory
from cep.filters import FilterSpec, MessageFilter
from portal.accounts.roles import Principal, Role
from portal.errors import NotFoundError
from portal.recordings.access import find_recording, rolling_recording
from portal.recordings.history import RollingHistory, StoredHistory
from portal.runtime.connections import in_thread
from portal.traffic.decoders import BusDecoder, decoder_of
from portal.traffic.jetstream import jetstream_of
from portal.traffic.logs import bus_log
from portal.traffic.models import Bus
from portal.traffic.schemas import Source
from portal.traffic.subject_index import SubjectIndex

_INDEX_IDLE_SECONDS = 60

_indexes: dict[tuple[int, str], tuple[SubjectIndex, asyncio.TimerHandle]] = {}


class History(Protocol):
    """Numbered messages of the past. bus.log.Log describes each method."""

    async def extent(self) -> Extent: ...
    async def entry_at(self, sequence: int) -> Entry | None: ...
    async def start_of_time(self, time_us: int) -> int: ...
    def forward(self, start: int, end: int) -> AsyncIterator[Entry]: ...
    def backward(self, start: int, end: int) -> AsyncIterator[Entry]: ...


@dataclass(frozen=True)
class BusReader:
    bus: Bus
    log: Log
    stream: StreamHistory | None = None
    recording: History | None = None
    # The log, with the bus's rolling recording before it.
    rolling: History | None = None

    @property
    def history(self) -> History:
        return self.stream or self.recording or self.rolling or self.log

    def browsed_subjects(self) -> Matcher:
        """The bridge keeps other subjects out of the log, but a stream may hold them."""
        subscribed, excluded = map(self.bus.syntax.matcher, (self.bus.subjects, self.bus.exclude))
        return lambda subject: subscribed(subject) and not excluded(subject)

    @property
    def decoder(self) -> BusDecoder:
        return decoder_of(self.bus)

    async def filter(self, spec: FilterSpec) -> MessageFilter:
        """Compiled in a thread, since a long expression takes seconds."""
        return await asyncio.to_thread(MessageFilter, spec, self.bus.syntax, self.decoder)

    def subjects(self) -> SubjectIndex:
        """Shared by all viewers of the bus, and dropped when none has asked for a while."""
        key = (self.bus.pk, self.bus.kind)
        if key in _indexes:
            index, expiry = _indexes[key]
            expiry.cancel()
        else:
            index = SubjectIndex(self.bus.name, self.bus.syntax, self.log)
        _indexes[key] = index, asyncio.get_running_loop().call_later(_INDEX_IDLE_SECONDS, _indexes.pop, key)
        return index


def find_bus(name: str) -> Bus:
    buses = {bus.name: bus for bus in Bus.objects.all()}
    if name not in buses:
        raise NotFoundError(f"there is no bus {name[:80]!r}; use one of {', '.join(buses)}, or add it")
    return buses[name]


def _find_for_reading(name: str) -> Bus:
    bus = find_bus(name)
    decoder_of(bus).refresh()
    return bus


async def open_bus(principal: Principal, name: str, source: Source | None = None) -> BusReader:
    principal.require(Role.VIEWER)
    bus = await in_thread(_find_for_reading, name)
    if source and source.recording:
        recording = await in_thread(find_recording, principal, source.recording)
        return BusReader(bus, bus_log(name), recording=StoredHistory(recording.pk))
    stream = StreamHistory(jetstream_of(bus), source.jetstream) if source and source.jetstream else None
    log, rolling = bus_log(name), await in_thread(rolling_recording, bus) if bus.is_rolling else None
    return BusReader(bus, log, stream=stream, rolling=RollingHistory(log, rolling) if rolling else None)


async def open_buses(principal: Principal) -> list[BusReader]:
    principal.require(Role.VIEWER)
    return [BusReader(bus, bus_log(bus.name)) for bus in await in_thread(lambda: list(Bus.objects.all()))]
