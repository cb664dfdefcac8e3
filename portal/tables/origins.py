"""Where the columns of tables come from, and where sharing takes them."""

from collections.abc import Iterator

from cep.tables.layout import DELTA_HEAD, OLD
from portal.lineage.edges import EVERY_COLUMN, Edge, Form, bus_holder, unknown_origins
from portal.streams.origins import stream_holder
from portal.tables.models import Table, all_tables


def _edges(table: Table) -> Iterator[Edge]:
    source, rows, deltas = table.source, stream_holder(table.writes), stream_holder(table.deltas)
    for name, column_type in table.layout.columns:
        if source and table.source_of(name) in dict(source.schema):
            yield Edge(rows, name, stream_holder(source), (table.source_of(name),), Form.of(column_type))
        yield from (Edge(deltas, each, rows, (name,), Form.of(column_type)) for each in (name, OLD + name))
    for name in table.key if table.partitions > 1 else ():
        yield Edge(deltas, DELTA_HEAD[1].name, rows, (name,), Form.SCALAR)
    if table.follow_bus:
        yield from unknown_origins(rows, [EVERY_COLUMN], "it follows another installation")
    for bus, subject in ((table.share_bus, table.share_subject), (table.follow_bus, table.follow_subject)):
        if bus:
            pattern = bus.syntax.below(bus.syntax.split(subject))
            yield Edge(bus_holder(bus.name, bus.kind), EVERY_COLUMN, rows, (), Form.EXTRACT, pattern)


def table_edges() -> Iterator[Edge]:
    return (edge for table in all_tables() for edge in _edges(table))
