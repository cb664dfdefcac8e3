"""Turning a stream's rows into facts. An attribute takes the column of its name, unless `sources` gives it another."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from operator import add, itemgetter
from typing import Any

from bus.times import EPOCH, MICROSECOND, from_datetime
from cep.ccl.errors import unknown
from cep.columns import ColumnType, Row, Rows, Schema
from cep.metrics.schema import Datatype, MetricSchema, SchemaError

_Convert = Callable[[Any], Any] | None

# None where the value stays as it is.
_CONVERSIONS: dict[Datatype, dict[ColumnType, _Convert]] = {
    Datatype.STRING: {ColumnType.STRING: None, ColumnType.XML: None},
    Datatype.BOOLEAN: {ColumnType.BOOLEAN: None},
    Datatype.INTEGER: {ColumnType.INTEGER: None, ColumnType.LONG: None, ColumnType.BOOLEAN: int},
    Datatype.LONG: {
        ColumnType.LONG: None,
        ColumnType.INTEGER: None,
        ColumnType.BOOLEAN: int,
        ColumnType.INTERVAL: lambda interval: interval // MICROSECOND,
        ColumnType.TIMESTAMP: lambda moment: from_datetime(moment) // 1000,
    },
    Datatype.DOUBLE: {ColumnType.FLOAT: None, ColumnType.LONG: float, ColumnType.INTEGER: float},
    Datatype.TIMESTAMP: {ColumnType.TIMESTAMP: None},
}


def datatype_for(column_type: ColumnType) -> Datatype | None:
    exact = (datatype for datatype in Datatype if datatype.column_type is column_type)
    return next(exact, None) or next(
        (each for each, takes in _CONVERSIONS.items() if column_type in takes), None
    )


def column_index(names: list[str], attribute: str, sources: Mapping[str, str]) -> int | None:
    if attribute in sources:
        return names.index(sources[attribute]) if sources[attribute] in names else None
    alike = [at for at, each in enumerate(names) if each.casefold() == attribute.casefold()]
    return names.index(attribute) if attribute in names else alike[0] if len(alike) == 1 else None


class FactMapping:
    """Where the stream has no column for the facts' time, they take the row's own."""

    def __init__(
        self, schema: MetricSchema, columns: Schema, stream_name: str, sources: Mapping[str, str] = {}
    ) -> None:
        names = [column.name for column in columns]
        self._readers: list[Callable[[Rows], Any]] = []
        self._width = len(columns)
        self.takes_row_times = False
        unconverted = []
        for name, attribute in schema.attributes.items():
            if (index := column_index(names, name, sources)) is not None:
                column_type, takes = columns[index].type, _CONVERSIONS[attribute.datatype]
                if column_type not in takes:
                    fitting = datatype_for(column_type)
                    raise SchemaError(
                        f"attribute {name} is a {attribute.datatype}, and in stream {stream_name} it is a "
                        f"{column_type}; {f'make the attribute a {fitting}' if fitting else 'remove the attribute'}"
                    )
                self._readers.append(_column_reader(index, takes[column_type]))
                unconverted += [index] if takes[column_type] is None else []
            elif name == schema.time_attribute and not sources.get(name):
                self._readers.append(_moments if attribute.datatype is Datatype.TIMESTAMP else _milliseconds)
                self.takes_row_times = True
            elif name in schema.used_attributes or sources.get(name):
                raise SchemaError(
                    f"attribute {name}: in stream {stream_name} {unknown('column', sources.get(name, name), names)}"
                )
            else:
                self._readers.append(lambda rows: [None] * len(rows.times))
        self._pick = itemgetter(*unconverted) if len(unconverted) == len(self._readers) > 1 else None
        self._has_whole_rows = unconverted == list(range(len(columns)))

    def facts(self, rows: Rows) -> list[Row]:
        readers = self._readers
        if self._pick:
            return rows.rows if self._has_whole_rows else list(map(self._pick, rows.rows))
        if (
            self._has_whole_rows
            and readers[0] in (_moments, _milliseconds)
            and len(readers) == self._width + 1
        ):
            return list(map(add, zip(readers[0](rows)), rows.rows))
        return list(zip(*(read(rows) for read in readers), strict=True))


def _milliseconds(rows: Rows) -> list[int]:
    return [time_us // 1000 for time_us in rows.times]


def _moments(rows: Rows) -> Iterator[datetime]:
    # Messages that arrived together have one time.
    distinct = set(rows.times)
    moments = dict(zip(distinct, map(EPOCH.__add__, map(MICROSECOND.__mul__, distinct)), strict=True))
    return map(moments.__getitem__, rows.times)


def _column_reader(index: int, convert: _Convert) -> Callable[[Rows], Any]:
    if convert is None:
        return lambda rows: map(itemgetter(index), rows.rows)
    return lambda rows: [None if row[index] is None else convert(row[index]) for row in rows.rows]
