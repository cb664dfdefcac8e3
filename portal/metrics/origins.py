"""Where a schema's attributes come from, and which of them each dimension and measurement reads."""

from collections.abc import Iterator
from contextlib import suppress

from cep.metrics.from_streams import column_index
from cep.metrics.schema import MetricSchema, SchemaError
from portal.lineage.edges import EVERY_BUS, SUBJECT, TIME, Edge, Form, Holder
from portal.metrics.models import TRAFFIC_XML, Schema
from portal.streams.origins import stream_holder

# Their value is one of their attribute's, or has those as its parts. Any other may be a piece of one.
_QUOTING = {f"System.{name}" for name in ("MIN", "MAX", "LAST", "COUNT")}


def facts_holder(row: Schema) -> Holder:
    return Holder(f"facts:{row.pk}", f"the facts of {row}")


def nodes_holder(row: Schema) -> Holder:
    return Holder(f"nodes:{row.pk}", f"the metrics of {row}")


def _fact_edges(row: Schema, schema: MetricSchema) -> Iterator[Edge]:
    facts = facts_holder(row)
    if row.built_in == TRAFFIC_XML:
        yield Edge(facts, "prefix", EVERY_BUS, (SUBJECT,))
    if row.stream is None:
        return
    stream, names = stream_holder(row.stream), [column.name for column in row.stream.schema]
    for name, column_type in schema.columns:
        if (index := column_index(names, name, row.sources)) is not None:
            yield Edge(facts, name, stream, (names[index],), Form.of(column_type))
        elif name == schema.time_attribute:
            yield Edge(facts, name, stream, (TIME,), Form.SCALAR)


def _node_edges(row: Schema, schema: MetricSchema) -> Iterator[Edge]:
    facts, nodes = facts_holder(row), nodes_holder(row)
    for name, dimension in schema.dimensions.items():
        yield Edge(nodes, name, facts, (dimension.attribute,))
        if dimension.slots:
            yield Edge(nodes, TIME, facts, (dimension.attribute,), Form.SCALAR)
    types = dict(schema.columns)
    for name, measurement in schema.measurements.items():
        is_extracted = measurement.function not in _QUOTING
        for attribute in measurement.attributes.values():
            is_text = Form.of(types[attribute]) is Form.TEXT
            yield Edge(nodes, name, facts, (attribute,), Form.of(types[attribute], is_extracted and is_text))
        yield from (Edge(nodes, name, nodes, (each,), Form.EXTRACT) for each in measurement.depends)


def edges_of(row: Schema) -> list[Edge]:
    return [*_fact_edges(row, row.planned.schema), *_node_edges(row, row.planned.schema)]


def schema_edges() -> Iterator[Edge]:
    for row in Schema.objects.select_related("stream"):
        with suppress(SchemaError):  # its function is gone; its cube records them once that is back
            yield from edges_of(row)
