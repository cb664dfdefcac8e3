"""From messages to rows: first the values of each column as they were sent, then each column to its type."""

from collections.abc import Mapping, Sequence
from itertools import compress
from types import NoneType
from typing import Any, NamedTuple

from bus.codecs import UNBOUND, Decoder
from bus.fields import NAMELESS, Field, FieldPath
from bus.message import Message
from cep.adapters.errors import MappingError
from cep.adapters.extractor import FieldExtractor, FieldSelector, XmlShapes
from cep.adapters.flat_json import FlatJson
from cep.adapters.flat_rendezvous import FlatRendezvous
from cep.adapters.misfits import Misfit, explain, misfit_text
from cep.adapters.regular_json import RegularJson
from cep.adapters.rendezvous_types import fit_field
from cep.coercion import FITTERS, INTEGER_RANGE, LONG_RANGE, UnfitError
from cep.columns import Column, ColumnType, Row, Schema
from cep.expressions import ExpressionError, MessageExpression, path_text
from cep.expressions.language.parser import parse
from cep.expressions.tree import Path
from cep.json_rows import no_such_column

_RANGES = {ColumnType.INTEGER: INTEGER_RANGE, ColumnType.LONG: LONG_RANGE}
_HELD_AS = {
    ColumnType.BOOLEAN: bool,
    ColumnType.INTEGER: int,
    ColumnType.LONG: int,
    ColumnType.FLOAT: float,
    ColumnType.STRING: str,
    ColumnType.XML: str,
}


class _Source(NamedTuple):
    text: str
    paths: list[FieldPath]  # all that it reads
    expression: MessageExpression | None  # None for a source that is just its one path


class InputMapping:
    """A column reads the field of its own name, unless `sources` gives it a path or an expression.

    `misfits` counts by column the values that became NULL, and `unreadable` the payloads that are too large
    or have no fields. Both may be assigned to.
    """

    def __init__(self, schema: Schema, sources: Mapping[str, str], decoder: Decoder = UNBOUND) -> None:
        self.misfits: dict[str, Misfit] = {}
        self.unreadable = 0
        names = [column.name for column in schema]
        for name in sources:
            if name not in names:
                raise MappingError(no_such_column(name, names), name)
        self._decoder = decoder
        self._columns = [
            (column, _source(column, sources.get(column.name, ""), decoder)) for column in schema
        ]
        self._picks = [
            FieldSelector(source.paths[0], column.type)
            for column, source in self._columns
            if not source.expression
        ]
        read = frozenset(str(path[0]) for _, source in self._columns for path in source.paths)
        self.xml_shapes = XmlShapes([path for _, source in self._columns for path in source.paths])
        self._picker = FieldExtractor(self._picks, read, decoder, self.xml_shapes) if read else None
        flat = [str(pick.path[0]) for pick in self._picks if len(pick.path) == 1]
        is_flat = len(flat) == len(self._picks) and all(map(FlatJson.can_read, flat))
        self._flat_json = FlatJson(flat) if is_flat else None
        fields = tuple(Column(name, pick.type) for name, pick in zip(flat, self._picks, strict=False))
        is_regular = is_flat and len(fields) == len(schema) and RegularJson.can_read(fields)
        self._regular_json = RegularJson(fields) if is_regular else None
        self._flat_rendezvous = (
            FlatRendezvous(fields) if is_flat and FlatRendezvous.can_read(fields) else None
        )

    def convert(self, messages: Sequence[Message]) -> list[Row]:
        """One row for each message, whatever it holds."""
        if not messages or not self._columns:
            return [()] * len(messages)
        regular = None if self._decoder.has_bindings else self._regular_json
        if regular and (rows := regular.rows([message.payload for message in messages])):
            return rows
        picked = iter(self._picked_columns(messages))
        columns = []
        for column, source in self._columns:
            values = list(map(source.expression.evaluate, messages)) if source.expression else next(picked)
            if not _all_fit(values, column.type):
                self._fit(values, column, source, messages)
            columns.append(values)
        return list(zip(*columns, strict=True))

    def _picked_columns(self, messages: Sequence[Message]) -> list[list[Any]]:
        if self._picker is None:
            return []
        if self._flat_json:
            payloads = [message.payload for message in messages]
            columns, doubtful = self._flat_json.columns(payloads)
            if doubtful and self._flat_rendezvous:
                self._flat_rendezvous.fill(columns, payloads, doubtful)
            if self._decoder.has_bindings:
                doubtful.update(compress(range(len(messages)), map(self._decoder.schema_of, messages)))
        else:
            columns, doubtful = [[None] * len(messages) for _ in self._picks], set(range(len(messages)))
        for index in doubtful:
            values = self._picker.pick(messages[index])
            if values is None:
                self.unreadable += 1
                values = [None] * len(columns)
            for column, value in zip(columns, values, strict=True):
                column[index] = value
        return columns

    def _fit(self, values: list[Any], column: Column, source: _Source, messages: Sequence[Message]) -> None:
        column_type = column.type
        fit, takes_boolean = FITTERS[column_type], column_type in _RANGES
        count, latest = 0, (0, None, "")
        for index, value in enumerate(values):
            if value is None:
                continue
            try:
                if type(value) is Field:
                    values[index] = fit_field(value, column_type)
                else:
                    values[index] = int(value) if takes_boolean and type(value) is bool else fit(value)
            except UnfitError as error:
                values[index] = None
                count, latest = count + 1, (index, value, str(error))
        if count:
            index, value, reason = latest
            found, wrong_type = explain(value, column_type, source.text)
            earlier = self.misfits[column.name].count if column.name in self.misfits else 0
            self.misfits[column.name] = Misfit(
                earlier + count, messages[index].subject, misfit_text(value), found, reason or wrong_type
            )


def _all_fit(values: list[Any], column_type: ColumnType) -> bool:
    types = set(map(type, values))
    if not types <= {_HELD_AS.get(column_type), NoneType}:
        return False
    if int not in types:
        return True
    numbers = [value for value in values if value is not None] if NoneType in types else values
    return min(numbers) in _RANGES[column_type] and max(numbers) in _RANGES[column_type]


def _source(column: Column, text: str, decoder: Decoder) -> _Source:
    if not text.strip():
        return _Source(path_text([column.name]), [(column.name,)], None)
    try:
        tree = parse(text)
        expression = None if isinstance(tree, Path) else MessageExpression(text, decoder)
    except ExpressionError as error:
        raise MappingError(f"column {column.name!r}: {error}", column.name, error.start, error.end) from None
    paths = [
        node.parts if isinstance(node.parts[0], str) else (NAMELESS, *node.parts)
        for node in tree.walk()
        if isinstance(node, Path)
    ]
    return _Source(text.strip(), paths, expression)
