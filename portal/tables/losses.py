"""Which of a table's rows and values a change loses."""

from collections.abc import Callable, Iterator

from cep.row_batches import reshaped
from cep.tables.redistribution import Redistribution
from portal.configuration.amounts import from_redis, loss
from portal.configuration.changes import Consequences
from portal.configuration.plans import Loss
from portal.streams.columns.changes import kept_columns
from portal.streams.columns.losses import Risk, column_losses, risks
from portal.tables.models import Table, all_tables
from portal.tables.replication.generations import stored_rows


def _unfed(before: Table, after: Table) -> Iterator[Risk]:
    """A row from the stream replaces the whole row of its key."""
    if before.source and after.source:
        offered, kept = dict(after.source.columns), kept_columns(before, after)
        for place, (name, _) in enumerate(before.columns):
            was_fed = before.source_of(name) in dict(before.source.columns)
            if was_fed and name in kept and after.source_of(kept[name]) not in offered:
                yield Risk(
                    place,
                    f" of column {name} as their rows are replaced, since stream {after.source} no longer fills it",
                )


def _losses(before: Table, after: Table) -> Iterator[Loss]:
    target, found, layout = f"table {after}", [*risks(before, after), *_unfed(before, after)], before.layout
    keyed = None if layout.key_columns == after.layout.key_columns else Redistribution(after.layout)

    async def count() -> list[int]:
        counts = [0] * len(found)
        async for stored, rows in stored_rows(before):
            rows = reshaped(rows, stored.stored_columns, layout.stored_columns)
            counts = [each + risk.count(rows) for each, risk in zip(counts, found, strict=True)]
            if keyed:
                keyed.add(rows, layout)
        return counts

    if found or keyed:
        counts, key = from_redis(count), ", ".join(after.key)
        yield from column_losses(target, found, counts)
        if keyed:
            merged = None if counts is None else keyed.merged
            yield from loss(target, merged, "row", f" with the same new key, {key}, as another")
            yield from loss(target, keyed.keyless, "row", f" with no value in the new key, {key}")


def table_impact() -> Callable[[], Consequences]:
    before = all_tables().in_bulk()
    return lambda: [each for row in all_tables() if row.pk in before for each in _losses(before[row.pk], row)]


def deletion_losses(table: Table) -> list[Loss]:
    async def count() -> int:
        return sum([len(rows) async for _, rows in stored_rows(table)])

    return loss(f"table {table}", from_redis(count), "row")
