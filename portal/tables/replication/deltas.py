"""Reading a table's delta stream."""

from bus.log import Entry
from cep.columns import Row
from cep.row_batches import rows_of
from cep.tables.layout import Layout


def partition_of(entry: Entry, layout: Layout) -> int | None:
    """None for the stream's own ticks, and for the changes of another generation."""
    if not (entry.batch.size and entry.writer.startswith("table:")):
        return None
    *generation, partition = map(int, entry.writer.split(":")[2:])
    return partition if sum(generation) == layout.generation else None


def deltas_of(entry: Entry, layout: Layout, partition: int | None = None) -> list[Row]:
    own = partition_of(entry, layout)
    return rows_of(entry, layout.stored_deltas).rows if own is not None and partition in (own, None) else []
