"""Which stored values a change of columns loses. They are counted, so an empty column goes without a question."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cep.columns import ColumnType, Row
from cep.conversions import count_lost, keeps_values
from cep.row_batches import rows_of
from portal.configuration.amounts import from_redis, loss
from portal.configuration.changes import Consequences
from portal.configuration.plans import Loss
from portal.streams.columns.changes import kept_columns
from portal.streams.log.keys import set_aside_log, stream_log
from portal.streams.models import HasColumns, Stream


class Risk(NamedTuple):
    """A column whose values may be lost, by its place before the change."""

    place: int
    text: str
    # Its old and new type, if it stays.
    types: tuple[ColumnType, ColumnType] | None = None

    def count(self, rows: Sequence[Row]) -> int:
        values = [value for row in rows if (value := row[self.place]) is not None]
        return count_lost(values, *self.types) if self.types else len(values)


def risks(before: HasColumns, after: HasColumns) -> Iterator[Risk]:
    kept, types = kept_columns(before, after), dict(after.schema)
    # A stream that follows a query has no settings in which to say `renamed`.
    is_derived = isinstance(after, Stream) and after.derived
    added = [column for column in after.schema if column.name not in kept.values() and not is_derived]
    for place, (name, kind) in enumerate(before.schema):
        if name not in kept:
            text = f" of column {name}"
            if alike := next((each for each in added if keeps_values(kind, each.type)), None):
                added.remove(alike)
                text += f" (if {alike.name} is its new name, say so with renamed: {{{alike.name}: {name}}})"
            yield Risk(place, text)
        elif not keeps_values(kind, new := types[kept[name]]):
            yield Risk(place, f" of column {name} that no {new} can hold", (kind, new))
        elif (kind, new) == (ColumnType.LONG, ColumnType.FLOAT):
            yield Risk(place, f" of column {name} that a float holds only rounded", (kind, new))


def column_losses(target: str, found: Sequence[Risk], counts: Sequence[int] | None) -> Iterator[Loss]:
    for at, risk in enumerate(found):
        # A widening is not refused on the mere chance of a number beyond 2**53.
        if counts is not None or not (risk.types and keeps_values(*risk.types)):
            yield from loss(target, counts[at] if counts else None, "value", risk.text)


def _stream_losses(before: Stream, after: Stream) -> Iterator[Loss]:
    async def count() -> list[int]:
        counts, schema = [0] * len(found), before.stored_schema
        for log in (stream_log(before), set_aside_log(before)):
            async for entry in log.forward(1, (await log.extent()).end):
                rows = rows_of(entry, schema).rows
                counts = [each + risk.count(rows) for each, risk in zip(counts, found, strict=True)]
        return counts

    if found := list(risks(before, after)):
        yield from column_losses(f"stream {after}", found, from_redis(count))


def stream_impact() -> Callable[[], Consequences]:
    """Also of the streams that follow a query, which no service writes. A table counts its own rows."""
    streams = Stream.objects.filter(table_name="")
    before = streams.in_bulk()
    return lambda: [
        each for row in streams.all() if row.pk in before for each in _stream_losses(before[row.pk], row)
    ]


def deletion_losses(stream: Stream) -> list[Loss]:
    async def count() -> int:
        extents = [await log.extent() for log in (stream_log(stream), set_aside_log(stream))]
        return sum(each.end - each.first for each in extents)

    return loss(f"stream {stream}", from_redis(count), "row")
