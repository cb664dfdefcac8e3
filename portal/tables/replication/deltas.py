"""Reading a table's delta stream."""

from bus.log import Entry
from cep.columns import Row
from cep.row_batches import rows_of
from cep.tables.layout import Layout


def partition_of(entry: Entry) -> int | None:
    """None for the stream's own ticks."""
    return (
        int(entry.writer.rpartition(":")[2])
        if entry.batch.size and entry.writer.startswith("table:")
        else None
    )


def deltas_of(entry: Entry, layout: Layout, partition: int | None = None) -> list[Row]:
    own = partition_of(entry)
    return rows_of(entry, layout.stored_deltas).rows if own is not None and partition in (own, None) else []
