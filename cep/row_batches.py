"""Rows as the batches of a log. Each batch names its columns, so it outlives a change of schema."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec

from bus.log import Batch, Entry
from bus.log.messages import BATCH_BYTES, data_of
from cep.columns import Column, ColumnType, Row, Rows, Schema

ROWS = "rows"
SCHEMA_VERSION = 1

_PYTHON_TYPES: dict[ColumnType, Any] = {
    ColumnType.BOOLEAN: bool,
    ColumnType.INTEGER: int,
    ColumnType.LONG: int,
    ColumnType.FLOAT: float,
    ColumnType.STRING: str,
    ColumnType.TIMESTAMP: datetime,
    ColumnType.INTERVAL: timedelta,
    ColumnType.BLOB: bytes,
    ColumnType.XML: str,
}
# A column whose type was changed keeps its old values only where none can be lost.
_WIDENINGS: dict[tuple[ColumnType, ColumnType], Callable[[Any], Any]] = {
    (ColumnType.INTEGER, ColumnType.LONG): int,
    (ColumnType.INTEGER, ColumnType.FLOAT): float,
    (ColumnType.XML, ColumnType.STRING): str,
}

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[tuple[Column, ...], list[int], msgspec.Raw]).decode


def keeps_values(old: ColumnType, new: ColumnType) -> bool:
    return old is new or (old, new) in _WIDENINGS


def row_batches(schema: Schema, rows: Rows, watermark_us: int) -> Iterator[Batch]:
    """Only the last carries the watermark, since it promises nothing about the rows before it."""
    data, count = encode_rows(schema, rows), len(rows.times)
    if len(data) <= 2 * BATCH_BYTES or count == 1:
        yield Batch(ROWS, SCHEMA_VERSION, count, watermark_us, data)
        return
    size = max(count * BATCH_BYTES // len(data), 1)
    for start in range(0, count, size):
        part = Rows(rows.times[start : start + size], rows.rows[start : start + size])
        yield from row_batches(schema, part, watermark_us if start + size >= count else 0)


@lru_cache(maxsize=512)
def row_decoder(schema: Schema) -> Callable[[bytes | msgspec.Raw], list[Row]]:
    row_type: Any = tuple.__class_getitem__(tuple(_PYTHON_TYPES[column.type] | None for column in schema))
    return msgspec.msgpack.Decoder(list[row_type]).decode


def rows_of(entry: Entry, schema: Schema) -> Rows:
    """Columns are matched by name; one that the batch does not have is NULL."""
    if entry.batch.format != ROWS:
        return Rows([], [])
    return decode_rows(data_of(entry, SCHEMA_VERSION), schema)


def encode_rows(schema: Schema, rows: Rows) -> bytes:
    return _encode((schema, *rows))


def decode_rows(encoded: bytes, schema: Schema) -> Rows:
    stored, times, data = _decode(encoded)
    rows = row_decoder(stored)(data)
    if stored == schema:
        return Rows(times, rows)
    return Rows(times, list(zip(*(_column_values(column, stored, rows) for column in schema), strict=True)))


def _column_values(column: Column, stored: Schema, rows: list[Row]) -> list[Any]:
    for index, old in enumerate(stored):
        if old == column:
            return [row[index] for row in rows]
        if old.name == column.name and (widen := _WIDENINGS.get((old.type, column.type))):
            return [None if row[index] is None else widen(row[index]) for row in rows]
    return [None] * len(rows)
