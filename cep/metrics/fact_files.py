"""A schema's facts from a .csv or .jsonl file. A row that does not fit is set aside, and the rest count."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import BinaryIO

from bus.times import from_datetime
from cep.ccl.errors import unknown
from cep.columns import Column, ColumnType, Row
from cep.json_rows import no_such_column
from cep.metrics.facts import FactCheck
from cep.metrics.measures import custom
from cep.metrics.schema import Datatype, MetricSchema
from cep.row_files import Conventions, RowFile, RowFileError, TimeUnit, unit_in_name

_BATCH_FACTS = 20_000
_SHOWN_SET_ASIDE = 20


class FactFile:
    def __init__(
        self,
        file: BinaryIO,
        name: str,
        schema: MetricSchema,
        renamed: Mapping[str, str],
        conventions: Conventions,
        remark: Callable[[str], None],
    ) -> None:
        """`renamed` has the column of each attribute that the file calls otherwise."""
        for attribute in renamed.keys() - schema.attributes.keys():
            raise RowFileError(f"--column: {unknown('attribute', attribute, schema.attributes)}")
        self._schema, self._remark, self._unit = schema, remark, conventions.time_unit
        self._file = RowFile(file, name, [*schema.attributes, *renamed.values()], conventions)
        self._own = {each: self._file.find(renamed.get(each, each)) for each in schema.attributes}
        self._lines: dict[int, int] = {}
        self._read = self._set_aside = 0
        for attribute, own in self._own.items() if self._file.names else ():
            if own is None and (attribute in schema.used_attributes or attribute in renamed):
                self._own[attribute] = self._stand_in(attribute, renamed)

    def _stand_in(self, attribute: str, renamed: Mapping[str, str]) -> str:
        file = self._file
        times = [
            own
            for own in file.names
            if own not in self._own.values()
            and (file.type_of(own) is ColumnType.TIMESTAMP or unit_in_name(own))
        ]
        if attribute == self._schema.time_attribute and attribute not in renamed and len(times) == 1:
            self._remark(f"{file.name} has no {attribute}, so the facts take their time from {times[0]}")
            return times[0]
        problem = no_such_column(renamed.get(attribute, attribute), file.names)
        raise RowFileError(f"{file.name}: {problem} (--column {attribute}=COLUMN names another)")

    def batches(self) -> Iterator[list[Row]]:
        """Sound facts, in the file's order."""
        schema, time = self._schema, self._schema.time_attribute
        own_time = self._own[time] if time else None
        columns = [Column(self._own[name] or name, column_type) for name, column_type in schema.columns]
        unit, in_milliseconds = self._unit or unit_in_name(own_time or ""), None
        if time and schema.attributes[time].datatype is Datatype.LONG:
            # Read as a time, so that dates and other units are taken too.
            in_milliseconds = list(schema.attributes).index(time)
            unit = unit or (self._file.unit_of(own_time, TimeUnit.MILLISECONDS) if own_time else None)
            columns[in_milliseconds] = columns[in_milliseconds]._replace(type=ColumnType.TIMESTAMP)
        rows, check = self._file.rows(tuple(columns), own_time, unit), FactCheck(schema)
        while some := list(islice(rows, _BATCH_FACTS)):
            self._read += len(some)
            facts, self._lines = [], {}
            for line, row in some:
                if isinstance(row, RowFileError):
                    self._note_set_aside(str(row))
                    continue
                if (at := in_milliseconds) is not None and row[at]:
                    row = (*row[:at], from_datetime(row[at]) // 1000, *row[at + 1 :])
                facts.append(row)
                self._lines[id(row)] = line
            checked = check(facts)
            self.set_aside(checked.set_aside)
            yield checked.facts.rows

    def set_aside(self, refused: Iterable[tuple[Row, str]]) -> None:
        """For facts of the latest batch."""
        for row, reason in refused:
            line = self._lines.get(id(row))
            self._note_set_aside(f"{self._file.name}{f', line {line}' if line else ''}: {reason}")

    def _note_set_aside(self, text: str) -> None:
        self._set_aside += 1
        if self._set_aside <= _SHOWN_SET_ASIDE:
            self._remark(f"rejected: {text}")

    def finish(self) -> None:
        for failure, count in custom.failures.items():
            self._remark(f"{count:,} left out of a measurement, as {failure}")
        if self._set_aside >= self._read > 0:
            raise RowFileError(f"{self._file.name}: every data point was rejected; see the reasons above")
        if self._set_aside:
            self._remark(f"{self._set_aside:,} of {self._read:,} data points were rejected")
