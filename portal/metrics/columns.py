"""Metric schemas follow their streams' columns. An attribute keeps its name, and so its history."""

from collections.abc import Mapping
from contextlib import suppress

from cep.columns import ColumnType
from cep.metrics.from_streams import column_index
from cep.metrics.schema import NUMBERS, Datatype, SchemaError
from cep.metrics.xml.reader import read_schema
from cep.metrics.xml.writer import with_datatypes
from portal.configuration.changes import Change
from portal.configuration.services import Service
from portal.metrics.models import Schema
from portal.metrics.specs import MetricSchemaSpec
from portal.streams.columns.changes import ColumnChange, write_carried
from portal.streams.columns.renames import replacements, stated_renames
from portal.streams.models import Stream


def _column_of(attribute: str, stream: Stream, sources: Mapping[str, str]) -> str:
    names = [name for name, _ in stream.columns]
    return "" if (index := column_index(names, attribute, sources)) is None else names[index]


def follow_in_schemas(
    service: Service[MetricSchemaSpec, Schema], change: Change, changes: Mapping[str, ColumnChange]
) -> None:
    for row in Schema.objects.filter(stream__name__in=list(changes)).select_related("stream"):
        with suppress(SchemaError):  # its function is gone, and it must not block other changes
            stream, sources, datatypes = changes[str(row.stream)], {}, {}
            for name, attribute in row.planned.schema.attributes.items():
                column = stream.kept.get(_column_of(name, stream.before, row.sources), "")
                by_name = _column_of(name, stream.after, {})
                if column != by_name and (column or by_name in stream.kept.values()):
                    sources[name] = column
                if stream.new_types.get(column) is ColumnType.FLOAT and attribute.datatype in NUMBERS[:2]:
                    datatypes[name] = Datatype.DOUBLE
            write_carried(change, service, row, sources=sources, xml=with_datatypes(row.xml, datatypes))


def with_stated_renames(change: Change, stored: Schema | None, spec: MetricSchemaSpec) -> MetricSchemaSpec:
    """A file that renames a column need not say anew which attribute takes it."""
    stream = Stream.objects.filter(name=spec.stream).first()
    if not (spec.xml and stream and (renamed := stated_renames(change, stream))):
        return spec
    attributes, gone = (
        read_schema(spec.xml, spec.name).attributes,
        replacements(renamed, dict(stream.columns)),
    )
    earlier = stored.sources if stored and stored.stream == stream else {}
    sources = {
        name: each for name, each in earlier.items() if name in attributes and (each or name) in renamed
    }
    for name in attributes:
        if not _column_of(name, stream, {}) and (index := column_index(list(gone), name, {})) is not None:
            sources[name] = list(gone.values())[index]
    sources |= {name: gone.get(each, each) for name, each in spec.sources.items()}
    return spec.model_copy(update={"sources": sources}) if sources else spec
