"""From a Sparkplug B payload to fields: `metrics` has the values by name, and `records` all about each."""

from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

from msgspec.structs import replace

from bus.codecs import braces
from bus.codecs.base import CodecError, Names, too_deep
from bus.codecs.sparkplug.births import declared, read_declarations
from bus.codecs.sparkplug.datatypes import NAMES, from_bytes, scalar, time_field
from bus.codecs.sparkplug.wire import DataSet, Metric, Parameter, Payload, Property, Record, Template
from bus.fields import Field, FieldType, plain_values
from bus.limits import MAX_NESTING

FORMAT = "sparkplug"
METRICS, RECORDS = "metrics", "records"

# The plain fields of a record, by number.
_Layout = dict[int, tuple[str, FieldType]]
_BOOL, _STRING, _U64 = FieldType.BOOL, FieldType.STRING, FieldType.U64
_HEAD: _Layout = {Payload.SEQ: ("seq", _U64), Payload.TIMESTAMP: ("timestamp", FieldType.DATETIME)}
_TAIL: _Layout = {Payload.UUID: ("uuid", _STRING), Payload.BODY: ("body", FieldType.OPAQUE)}
_OF_METRIC: _Layout = {
    Metric.ALIAS: ("alias", _U64),
    Metric.TIMESTAMP: ("timestamp", FieldType.DATETIME),
    Metric.IS_HISTORICAL: ("is_historical", _BOOL),
    Metric.IS_TRANSIENT: ("is_transient", _BOOL),
}
_OF_TEMPLATE: _Layout = {
    Template.VERSION: ("version", _STRING),
    Template.REFERENCE: ("template_ref", _STRING),
    Template.IS_DEFINITION: ("is_definition", _BOOL),
}
_METADATA: _Layout = {
    1: ("is_multi_part", _BOOL),
    2: ("content_type", _STRING),
    3: ("size", _U64),
    4: ("seq", _U64),
    5: ("file_name", _STRING),
    6: ("file_type", _STRING),
    7: ("md5", _STRING),
    8: ("description", _STRING),
}


class SparkplugPayload:
    name, format = "Sparkplug B payload", FORMAT

    def __init__(self, birth: str = "") -> None:
        self._birth = birth

    def _fields(self, payload: bytes, *, with_records: bool, most: int | None = None) -> list[Field]:
        record = Record(payload)
        if payload and record.keys().isdisjoint(Payload):
            raise CodecError("it has none of Sparkplug's fields")
        metrics = record.records(Payload.METRICS)[:most]
        values = [self._value(metric, "", 2) for metric in metrics]
        fields = [Field(METRICS, FieldType.MSG, values), *_plain(record, _HEAD), *_plain(record, _TAIL)]
        if with_records:
            fields.append(Field(RECORDS, FieldType.LIST, list(map(self._record, metrics, values))))
        return fields

    def _value(self, metric: Record, parent: str, depth: int) -> Field:
        if depth > MAX_NESTING:
            raise too_deep("a template")
        name, datatype = declared(metric, parent, read_declarations(self._birth))
        if metric.integer(Metric.IS_NULL):
            field = Field(None, FieldType.NULL, None)
        elif Metric.BYTES in metric:
            field = from_bytes(metric.data(Metric.BYTES), datatype)
        elif Metric.DATA_SET in metric:
            field = _rows(Record(metric.data(Metric.DATA_SET)))
        elif Metric.TEMPLATE in metric:
            members = Record(metric.data(Metric.TEMPLATE)).records(Template.METRICS)
            field = _group(None, [self._value(each, f"{parent}{name}/", depth + 1) for each in members])
        else:
            field = scalar(metric, Metric.FIRST_SCALAR, datatype)
        field.name = name
        return field

    def _record(self, metric: Record, value: Field) -> Field:
        name, datatype = declared(metric, "", read_declarations(self._birth))
        fields = [
            Field("name", _STRING, name),
            replace(value, name="value"),
            Field("datatype", _STRING, NAMES.get(datatype, str(datatype))),
            *_plain(metric, _OF_METRIC),
        ]
        if Metric.METADATA in metric:
            fields.append(_group("metadata", _plain(Record(metric.data(Metric.METADATA)), _METADATA)))
        if Metric.PROPERTIES in metric:
            fields.append(_group("properties", _properties(Record(metric.data(Metric.PROPERTIES)), 4)))
        template = Record(metric.data(Metric.TEMPLATE))
        fields += _plain(template, _OF_TEMPLATE)
        if parameters := template.records(Template.PARAMETERS):
            fields.append(_group("parameters", list(map(_parameter, parameters))))
        return _group(None, fields)

    def check(self, payload: bytes) -> None:
        self.decode(payload)

    def decode(self, payload: bytes) -> list[Field]:
        return self._fields(payload, with_records=True)

    def values(self, payload: bytes, names: Names) -> Mapping[str, Any]:
        return plain_values(self._fields(payload, with_records=names is None or RECORDS in names))

    def preview(self, payload: bytes, limit: int) -> str:
        return braces.one_line(self._fields(payload, with_records=False, most=limit))

    def to_text(self, payload: bytes) -> str:
        return braces.in_full(_group(None, self.decode(payload)))

    def search_text(self, payload: bytes) -> bytes:
        return braces.one_line(self.decode(payload)).encode()


def _group(name: str | None, fields: list[Field]) -> Field:
    return Field(name, FieldType.MSG, fields)


def _plain(record: Record, layout: _Layout) -> list[Field]:
    def field(number: int, name: str, kind: FieldType) -> Field:
        if kind in (_STRING, FieldType.OPAQUE):
            return Field(name, kind, record.text(number) if kind is _STRING else record.data(number))
        value = record.integer(number) or 0
        if kind is FieldType.DATETIME:
            return time_field(name, value)
        return Field(name, kind, bool(value) if kind is _BOOL else value)

    return [field(number, *each) for number, each in layout.items() if number in record]


def _parameter(record: Record) -> Field:
    value = scalar(record, Parameter.FIRST_SCALAR, record.integer(Parameter.TYPE) or 0)
    return replace(value, name=record.text(Parameter.NAME))


def _rows(data_set: Record) -> Field:
    """A row has its cells in field 1, and a cell its scalar from field 1 on."""
    names, types = data_set.texts(DataSet.COLUMNS), data_set.integers(DataSet.TYPES)

    def cells(row: Record) -> list[Field]:
        typed = enumerate(zip(row.records(1), chain(types, repeat(0)), strict=False))
        return [
            replace(scalar(cell, 1, datatype), name=names[index] if index < len(names) else f"#{index}")
            for index, (cell, datatype) in typed
        ]

    return Field(None, FieldType.LIST, [_group(None, cells(row)) for row in data_set.records(DataSet.ROWS)])


def _properties(record: Record, depth: int) -> list[Field]:
    """A set has its keys in field 1 and its values in field 2, and a list its sets in field 1."""
    if depth > MAX_NESTING:
        raise too_deep("a property")
    fields = []
    for name, value in zip(record.texts(1), record.records(2), strict=False):
        if value.integer(Property.IS_NULL):
            field = Field(None, FieldType.NULL, None)
        elif Property.SET in value:
            field = _group(None, _properties(Record(value.data(Property.SET)), depth + 1))
        elif Property.SETS in value:
            sets = Record(value.data(Property.SETS)).records(1)
            field = Field(None, FieldType.LIST, [_group(None, _properties(each, depth + 2)) for each in sets])
        else:
            field = scalar(value, Property.FIRST_SCALAR, value.integer(Property.TYPE) or 0)
        fields.append(replace(field, name=name))
    return fields
