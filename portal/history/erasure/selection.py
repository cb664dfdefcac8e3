"""Which messages an erasure takes, and finding them."""

from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import Q, QuerySet

from bus.log import Entry, Log, wire
from bus.log.messages import envelopes_of
from bus.message import Message
from bus.subjects import Syntax
from bus.times import SECOND_US
from portal.buses.bridge.statistics import load_last_message, load_snapshot
from portal.history.catalogue import segments_in
from portal.history.models import Segment
from portal.history.segment_files import is_parquet, read_entries, read_tables

if TYPE_CHECKING:
    import pyarrow as pa

# The row of a file of version 1 has the time of its first batch's last message.
_VERSION_1_SLACK_US = 60 * SECOND_US


class Match(NamedTuple):
    sequence: int
    time_us: int
    subject: str


class Selection:
    """Both times are included, and an empty pattern takes every subject."""

    def __init__(self, syntax: Syntax, since_us: int, until_us: int, pattern: str) -> None:
        self._since_us, self._until_us = since_us, until_us
        self._matches = syntax.matcher([pattern]) if pattern else None

    def _takes(self, subject: str, time_us: int) -> bool:
        return self._since_us <= time_us <= self._until_us and (not self._matches or self._matches(subject))

    def has(self, message: Message) -> bool:
        return self._takes(message.subject, message.time_us)

    def in_entry(self, entry: Entry) -> list[Match]:
        numbered = enumerate(envelopes_of(entry), entry.first)
        return [
            Match(at, each.time_us, each.subject)
            for at, each in numbered
            if self._takes(each.subject, each.time_us)
        ]

    def on_wire(self, entry: Entry) -> list[Match]:
        """Of a local bus's own log. A message may have been sent a while before its bridge took it."""
        sent_us = entry.batch.watermark_us
        if not self._since_us - wire.KEPT_US <= sent_us <= self._until_us:
            return []
        numbered = enumerate(envelopes_of(entry), entry.first)
        return [
            Match(at, sent_us, each.subject)
            for at, each in numbered
            if self._takes(each.subject, self._until_us)
        ]

    async def among_last_messages(self, bus_name: str, log: Log) -> AsyncIterator[tuple[str, Match]]:
        """Each with the name under which its subject is counted."""
        for name, tally in (await load_snapshot(log.redis, bus_name)).tallies.items():
            if tally.kept_bytes and self._since_us <= tally.time_us <= self._until_us:
                last = await load_last_message(log.redis, bus_name, name)
                if last and self._takes(last[1].subject, last[1].time_us):
                    yield name, Match(last[0], last[1].time_us, last[1].subject)

    def segments(self, recording_id: int) -> QuerySet[Segment]:
        """Those that may have any, oldest first."""
        is_early = Q(earliest_us__lte=self._until_us)
        is_early |= Q(count=None, earliest_us__lte=self._until_us + _VERSION_1_SLACK_US)
        return segments_in(recording_id).filter(is_early, latest_us__gte=self._since_us)

    def rows_of(self, table: "pa.Table") -> "pa.ChunkedArray":
        import pyarrow.compute as pc

        from bus.parquet.tables import on_subjects

        times = table["time"].cast("int64")
        within = pc.and_(pc.greater_equal(times, self._since_us), pc.less_equal(times, self._until_us))
        return pc.and_(within, on_subjects(table, self._matches)) if self._matches else within

    def in_segment(self, segment: Segment) -> Iterator["pa.Table"]:
        """With at least their sequence numbers and times. None is empty."""
        from bus.parquet.tables import table_of

        if self._matches and segment.subjects is not None and not any(map(self._matches, segment.subjects)):
            return
        place = segment.file, segment.first, segment.end
        tables = map(table_of, read_entries(*place))
        for table in (
            read_tables(*place, ["time", "subject"], backward=False) if is_parquet(segment.file) else tables
        ):
            if len(found := table.filter(self.rows_of(table))):
                yield found
