from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cached_property

from portal.certified.storage import Pins
from portal.core.db.connections import one_moment
from portal.core.db.memos import Memo
from portal.core.registry import Registry
from portal.runtime.component import DesiredComponent, revision_of
from portal.runtime.partitions import partitioned
from portal.streams.backfill.readers import relays_of
from portal.streams.log.checkpoints import writer_name
from portal.streams.models import Adapter, Backfill, Query, Runnable, Stream

# Each gives (stream id, name) for its components that hold a stream's rows back.
STREAM_READERS = Registry[Callable[[], Iterable[tuple[int | None, str]]]]()


class Topology:
    """All streams, adapters and queries, read at one moment."""

    @one_moment()
    def __init__(self) -> None:
        self.streams = {stream.name: stream for stream in Stream.objects.select_related("deltas")}
        self.adapters = {adapter.name: adapter for adapter in Adapter.objects.select_related("bus", "stream")}
        pins = Pins()
        self._pins = {
            name: pins.pin(f"adapter:{name}", each.certification) for name, each in self.adapters.items()
        }
        self.queries = {query.name: query for query in Query.objects.all()}
        self.other_readers = [reader for source in STREAM_READERS for reader in source()]
        self.backfills = list(Backfill.objects.all())
        self.relays = {each.name: each for each in relays_of(self.backfills)}
        self.other_readers += [
            (each.backfill.stream_id, each.backfill.holder_name)
            for each in self.relays.values()
            if each.enabled
        ]
        self.other_readers += [
            (each.stream.pk, writer_name(each))
            for each in self.adapters.values()
            if each.certified and each.direction == Adapter.OUTPUT
        ]

    def of_streams_alone(self, streams: dict[str, Stream]) -> "Topology":
        part = copy(self)
        part.streams, part.adapters, part.queries, part._inputs, part._users = streams, {}, {}, {}, {}
        return part

    @cached_property
    def _inputs(self) -> dict[int, list[Adapter]]:
        """By the id of their stream."""
        inputs = defaultdict(list)
        for each in self.adapters.values():
            if each.enabled and each.direction == Adapter.INPUT:
                inputs[each.stream_id].append(each)
        return inputs

    @cached_property
    def _users(self) -> dict[int, list[Query]]:
        """By the id of each stream that they read or write."""
        users, streams = defaultdict(list), self.streams
        for query in self.queries.values():
            read = {streams[name].read_by_queries.pk for name in query.reads if name in streams}
            for stream_id in read | {streams[name].pk for name in query.writes if name in streams}:
                users[stream_id].append(query)
        return users

    def feeding(self, stream: Stream) -> list[Adapter]:
        return list(self._inputs.get(stream.pk, ()))

    def backfills_of(self, row: Runnable) -> list[Backfill]:
        return [each for each in self.backfills if each.owner == row.owner]

    def backfills_into(self, stream: Stream) -> list[Backfill]:
        past = stream.past if self.backfills else None
        owners = {":".join(name.split(":")[:2]) for name in past.writers} if past else ()
        return [
            each
            for each in self.backfills
            if past and each.owner in owners and each.until_us == past.until_us
        ]

    def touching(self, stream: Stream) -> list[Query]:
        return list(self._users.get(stream.pk, ()))

    def is_among(self, stream: Stream, sources: Iterable[str]) -> bool:
        return any(self.streams[name].read_by_queries == stream for name in sources if name in self.streams)

    def wanted_streams(self) -> Iterator[DesiredComponent]:
        readers = defaultdict(list)
        for stream_id, name in self.other_readers:
            readers[stream_id].append(name)
        for stream in self.streams.values():
            others = readers[stream.pk]
            adapters = [(adapter.pk, adapter.started) for adapter in self.feeding(stream)]
            queries = [
                (query.pk, query.enabled, query.ccl, query.partitions) for query in self.touching(stream)
            ]
            yield DesiredComponent(
                "stream", stream.name, revision_of(stream.revision, adapters, queries, others)
            )

    def wanted_adapters(self) -> Iterator[DesiredComponent]:
        for adapter in self.adapters.values():
            pin = self._pins[adapter.name]
            bridge = f"bridge:{adapter.bus.name}" if adapter.direction == Adapter.INPUT else ""
            yield DesiredComponent(
                "adapter", adapter.name, adapter.revision, adapter.enabled, pin=pin, busy_with=bridge
            )

    def wanted_backfills(self) -> Iterator[DesiredComponent]:
        streams = {each.pk: each for each in self.streams.values()} if self.relays else {}
        for backfill, name, holders, enabled in self.relays.values():
            revision = revision_of(backfill.pk, holders, streams[backfill.stream_id].revision)
            yield DesiredComponent("backfill", name, revision, enabled)

    def wanted_queries(self) -> Iterator[DesiredComponent]:
        return (each for query in self.queries.values() for each in self.partitions_of(query))

    def partitions_of(self, query: Query) -> list[DesiredComponent]:
        used = [self.streams[name].revision for name in (*query.reads, *query.writes) if name in self.streams]
        deltas = (self.streams[name].deltas for name in query.reads if name in self.streams)
        used += [each.revision for each in deltas if each and each.backfill]
        # A query's failure is stored with this revision, and lasts as long as it does.
        settings = query.pk, query.ccl, query.restarts, used, *filter(None, [query.version_number])
        return partitioned("query", query.name, settings, query.partitions, enabled=query.enabled)


# For those who only look at it.
current_topology = Memo(Topology)
