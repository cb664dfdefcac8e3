"""A file of rows: surveyed once when it is opened, and then read to a schema."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, BinaryIO, TypeVar

from bus.text.csv import loose_name
from bus.text.layouts import Layout
from bus.text.spreadsheets import is_serial
from bus.times import to_datetime
from cep.columns import ColumnType, Row, Schema
from cep.expressions.values import value_text
from cep.json_rows import RowError, no_such_column, quoted, value_from_json, value_from_text
from cep.row_files.conventions import Conventions, DateOrder, DecimalMark, TimeUnit, unit_in_name
from cep.row_files.dates import read_date, time_of_date, time_of_number
from cep.row_files.delimited import Delimited
from cep.row_files.json_records import json_records
from cep.row_files.numbers import plain_number, with_leading_minus
from cep.row_files.records import Record, RowFileError, Text
from cep.row_files.survey import NULL_WORDS, Choice, ColumnSurvey, common_type
from cep.row_files.time_units import UNIT_WORDS, units_shown

T = TypeVar("T")
_Read = Callable[[Any], Any]

MAX_COLUMNS = 10_000
_END_OF_1970_US = 365 * 86_400 * 10**6
_LEAST_EPOCH_SECONDS = 10**8
_ORDER_FIX = "--date-order dmy or --date-order mdy"
_TEXT_TYPES = (ColumnType.STRING, ColumnType.XML)
_NUMBER_TYPES = (ColumnType.INTEGER, ColumnType.LONG, ColumnType.FLOAT, ColumnType.INTERVAL)


class RowFile:
    """`file` must be seekable. `expected` has names that the header is likely to hold.

    `names` are the columns as the file spells them, or as the layout renames them. `decimal_mark` and
    `date_order` are what the file has shown so far.
    """

    def __init__(
        self, file: BinaryIO, name: str, expected: Collection[str], conventions: Conventions
    ) -> None:
        self.name = name
        self._conventions = conventions
        self._text = text = Text(file, name, conventions.charset)
        self._layout = layout = conventions.layout or Layout()
        self.decimal_mark: DecimalMark | None = None
        self.date_order: DateOrder | None = None
        self._table = None if _is_json(text) else Delimited(text, expected, layout, conventions.exact_cells)
        self._records: Callable[[], Iterator[Record]] = (
            self._table.records if self._table else partial(json_records, text)
        )
        self._surveys: dict[str, ColumnSurvey] = defaultdict(partial(ColumnSurvey, conventions))
        self.is_empty = True
        # Those that the schema reads as text. They say nothing of how the file spells numbers and dates.
        self._text_names: set[str] = set()
        see = ColumnSurvey.see_cell if self._table else ColumnSurvey.see_json
        for line, record in self._records():
            self.is_empty = False
            for key, value in record.items():
                see(self._surveys[key], value, line)
            if len(self._surveys) > MAX_COLUMNS:
                raise text.error(line, f"the rows have more than {MAX_COLUMNS:,} columns; leave some out")
        self.names = self._table.names if self._table else self._name_keys()

    def _name_keys(self) -> list[str]:
        keys = list(self._surveys)
        names = {
            key: name for key, name in zip(keys, self._layout.names(keys, self.name), strict=True) if name
        }
        if self._layout.renamed:
            self._surveys.update({name: self._surveys[key] for key, name in names.items()})
            self._records = lambda: (
                (line, {names[key]: value for key, value in record.items() if key in names})
                for line, record in json_records(self._text)
            )
        return list(names.values())

    def find(self, name: str) -> str | None:
        """The file's own spelling of a column, which may differ in case, spaces and punctuation."""
        if name in self.names:
            return name
        alike = [own for own in self.names if loose_name(own) == loose_name(name)]
        if len(alike) > 1:
            raise RowFileError(
                f"{self.name}: both {alike[0]!r} and {alike[1]!r} could be {name!r}; rename one"
            )
        return next(iter(alike), None)

    def type_of(self, own_name: str) -> ColumnType | None:
        """The type that holds every value of a column; None if it has no value."""
        survey = self._surveys[own_name]
        found = common_type(survey.first)
        if (
            found is ColumnType.LONG
            and survey.fractional_under
            and self._table
            and self._mark(own_name) in survey.fractional_under
        ):
            return ColumnType.FLOAT
        return found

    def is_quoted(self, own_name: str) -> bool:
        """Whether a column's numbers are all JSON strings."""
        return not (self._table or self._surveys[own_name].has_bare_numbers)

    def unit_of(self, own_name: str, usual: TimeUnit = TimeUnit.MICROSECONDS) -> TimeUnit | None:
        """Of a column of times, by its numbers. None if each has its own."""
        survey, about = self._surveys[own_name], f"{self.name}: the numbers in {own_name!r}"
        units = units_shown(survey)
        if len(units) > 1:
            self._layout.note(f"{about} are times in several units, and each is read by its size")
            return None
        if units - {usual}:
            unit = units.pop()
            zone = f", in {self._conventions.zone or 'UTC'}" if unit is TimeUnit.DAYS else ""
            self._layout.note(f"{about} are read as {UNIT_WORDS[unit]}{zone}")
            return unit
        if not units and survey.lowest <= survey.highest:
            is_in_1970 = abs(survey.lowest) < _END_OF_1970_US
            # A query's times may count from the start of a run, but a table holds dates.
            if is_in_1970 and self._conventions.exact_cells:
                raise RowFileError(
                    f"{about}, such as {survey.lowest:.15g}, do not show their unit; name it with --time-unit"
                )
            if is_in_1970 and (
                survey.highest >= _LEAST_EPOCH_SECONDS
                or is_serial(survey.highest)
                or is_serial(survey.lowest)
            ):
                self._layout.note(f"{about} are read as {UNIT_WORDS[usual]}; --time-unit says otherwise")
        return usual

    def why_text(self, own_name: str) -> str | None:
        """For a column that is text although some of its values are not, or all of them look like numbers."""
        survey = self._surveys[own_name]
        first = survey.first
        if common_type(first) is not ColumnType.STRING:
            return None
        line, value = first.get(ColumnType.STRING) or max(first.values(), key=lambda seen: seen[0])
        if len(first) == 1 and not (survey.looks_numeric and type(value) is str):
            return None
        return f"{self.name}: column {own_name!r} is read as text, because line {line} has {quoted(value)}"

    def timed_rows(self, schema: Schema, time_column: str) -> Iterator[tuple[int, Row]]:
        """Each row with its time, in the file's order. A column that the file lacks is NULL."""
        if self.is_empty and not self.names:
            return
        own_time = self.find(time_column)
        if own_time is None:
            raise RowFileError(f"{self.name}: {no_such_column(time_column, self.names)}")
        unit = self._conventions.time_unit or unit_in_name(time_column)
        readers: list[tuple[str | None, _Read]] = [(own_time, self._time_reader(own_time, unit))]
        for line, values in self._values(readers + self._readers(schema, own_time, unit)):
            if isinstance(values, RowFileError):
                raise values
            if values[0] is None:
                raise self._text.error(
                    line, f"the row has no time in {own_time!r}; give it one, or remove it"
                )
            yield values[0], values[1:]

    def rows(
        self, schema: Schema, own_time: str | None = None, unit: TimeUnit | None = None
    ) -> Iterator[tuple[int, Row | RowFileError]]:
        """Each row's line, with the row or what is wrong with it. Numbers in `own_time` are of `unit`."""
        return self._values(self._readers(schema, own_time, unit))

    def partial_rows(self, schema: Schema, omitted: Any) -> Iterator[tuple[int, Row | RowFileError]]:
        """Like `rows`, with `omitted` for each column that the file, or the row's JSON object, does not have."""
        return self._values(self._readers(schema, None, self._conventions.time_unit), omitted)

    def own_names(self, schema: Schema) -> list[str | None]:
        """The file's column for each. One that is spelled exactly like a column serves no other."""
        exact = {column.name for column in schema}
        found = ((name, self.find(name)) for name, _ in schema)
        return [own if own == name or own not in exact else None for name, own in found]

    def _readers(
        self, schema: Schema, own_time: str | None, unit: TimeUnit | None
    ) -> list[tuple[str | None, _Read]]:
        readers: list[tuple[str | None, _Read]] = []
        columns = list(zip(schema, self.own_names(schema), strict=True))
        self._text_names = {own for column, own in columns if own and column.type in _TEXT_TYPES}
        for (name, column_type), own in columns:
            if own is None:
                readers.append((None, lambda _: None))
            else:
                given = unit if own_time in (own, None) else None
                readers.append((own, self._reader(own, column_type, given or unit_in_name(name))))
        return readers

    def _values(
        self, readers: list[tuple[str | None, _Read]], omitted: Any = None
    ) -> Iterator[tuple[int, Row | RowFileError]]:
        for line, record in self._records():
            values = []
            try:
                for own, read in readers:
                    value = omitted if own is None else record.get(own, omitted)
                    values.append(value if value is None or value is omitted else read(value))
            except RowError as error:
                yield line, self._text.error(line, f"column {own!r}: {error}")
            else:
                yield line, tuple(values)

    def _reader(self, own: str, column_type: ColumnType, unit: TimeUnit | None) -> _Read:
        if column_type is ColumnType.TIMESTAMP:
            read_time = self._time_reader(own, unit)
            return lambda value: None if (time_us := read_time(value)) is None else to_datetime(time_us)
        if column_type in _TEXT_TYPES:
            as_text: _Read = str if self._conventions.exact_cells else partial(self._composed, own)
            if self._table:
                return as_text
            return lambda value: as_text(value_from_json(value_text(value), column_type))
        mark = self._mark(own) if column_type in _NUMBER_TYPES and self._table else None

        def read(value: Any) -> Any:
            if type(value) is not str:
                return value_from_json(value, column_type)
            value = value.strip()
            if value.lower() in NULL_WORDS and column_type is not ColumnType.BLOB:
                return None
            return value_from_text(_number(value, mark) or value if mark else value, column_type)

        return read

    def _composed(self, own: str, text: str) -> str:
        """So that é is one group and one join key, whether it was saved as one code point or as two."""
        if text != text.strip() and self._table:
            self._layout.note(
                f"{self.name}: cells of column {own!r} keep their outer spaces; --spaces trim drops them"
            )
        if text.isascii() or (composed := unicodedata.normalize("NFC", text)) == text:
            return text
        self._layout.note(
            f"{self.name}: in column {own!r}, letters and their accents are joined (Unicode NFC)"
        )
        return composed

    def _time_reader(self, own: str, unit: TimeUnit | None) -> _Read:
        mark = self._mark(own) if self._table else DecimalMark.POINT
        order = self._conventions.date_order or self._settle(
            own, lambda survey: survey.orders, None, _ORDER_FIX
        )
        self.date_order = order or self.date_order
        return partial(
            read_time,
            conventions=Conventions(
                self._conventions.zone, mark, order or DateOrder.DAY_FIRST, unit or self.unit_of(own)
            ),
        )

    def _mark(self, own: str) -> DecimalMark:
        if given := self._conventions.decimal_mark:
            return given
        # Only where commas separate decimals do people separate cells with semicolons, or thousands with points.
        doubt = self._surveys[own].marks.doubt
        is_usual = doubt and "." in doubt[1] and self._table and self._table.separator != ";"
        fix = "--decimal-mark point or --decimal-mark comma"
        usual = DecimalMark.POINT if is_usual else None
        mark = self._settle(own, lambda survey: survey.marks, usual, fix)
        self.decimal_mark = mark or self.decimal_mark
        return mark or DecimalMark.POINT

    def _settle(
        self, own: str, choice_of: Callable[[ColumnSurvey], Choice[T]], usual: T | None, fix: str
    ) -> T | None:
        """What the column's own cells show, or else the other columns. None if it makes no difference."""
        choice = choice_of(self._surveys[own])
        if len(choice.shown) > 1:
            (line, text), (other_line, other) = choice.shown.values()
            raise self._text.error(
                other_line,
                f"column {own!r}: {quoted(other)} is not spelled like {quoted(text)} on line {line}; use one spelling",
            )
        if choice.shown or choice.doubt is None:
            return next(iter(choice.shown), None)
        typed = [
            survey
            for name, survey in self._surveys.items()
            if ColumnType.STRING not in survey.first and name not in self._text_names
        ]
        elsewhere = {option for survey in typed for option in choice_of(survey).shown}
        if len(elsewhere) == 1:
            return elsewhere.pop()
        if usual is None:
            line, text = choice.doubt
            raise self._text.error(line, f"column {own!r}: {quoted(text)} can be read in two ways; add {fix}")
        return usual


def read_time(value: Any, conventions: Conventions) -> int | None:
    """A date in any spelling, or a number of the conventions' unit."""
    unit, zone = conventions.time_unit, conventions.zone
    if type(value) is int or type(value) is float:
        return time_of_number(value if type(value) is int else repr(value), unit, zone)
    if type(value) is str:
        text = value.strip()
        if number := _number(text, conventions.decimal_mark or DecimalMark.POINT):
            return time_of_number(number, unit, zone)
        orders = [conventions.date_order] if conventions.date_order else list(DateOrder)
        moments = {read_date(text, order) for order in orders} - {None}
        if len(moments) > 1:
            raise RowError(f"{quoted(text)} can be read in two ways; add {_ORDER_FIX}")
        if moment := next(iter(moments), None):
            return time_of_date(moment, text, zone)
        if text.lower() in NULL_WORDS:
            return None
    raise RowError(
        f"{quoted(value)} is not a time; write it like 2026-03-08T15:04:05Z, or as a number since 1970"
    )


def _number(text: str, mark: DecimalMark) -> str | None:
    number = plain_number(with_leading_minus(text), mark)
    if number is None and any(plain_number(text, other) for other in DecimalMark):
        raise RowError(f"{quoted(text)} is no number with a decimal {mark}; correct it or --decimal-mark")
    return number


def _is_json(text: Text) -> bool:
    if text.name.lower().endswith((".jsonl", ".ndjson", ".json")):
        return True
    return re.match(r"\{|\[\s*(?:\{|\]?$)", text.start()) is not None
