"""A table's columns and key, and how its changes look as a stream's rows."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any
from zlib import crc32

import msgspec

from cep.columns import Column, ColumnType, Row, Schema
from cep.json_rows import RowError

INSERT, UPDATE, DELETE = "insert", "update", "delete"
OLD = "old_"
# A delta row has these, then the new row, then the old one. A deleted row's key is in both.
DELTA_HEAD = (
    Column("_change", ColumnType.STRING),
    Column("_partition", ColumnType.INTEGER),
    Column("_number", ColumnType.LONG),
)

encode = msgspec.msgpack.Encoder().encode


def _delta_columns(columns: Schema) -> Schema:
    return (*DELTA_HEAD, *columns, *(Column(OLD + name, kind) for name, kind in columns))


class Layout(msgspec.Struct, frozen=True):
    columns: Schema
    key: tuple[str, ...]
    partitions: int = 1
    # The columns' ids, unless those are their names.
    ids: tuple[str, ...] = ()
    # Counts the changes of key and of partitions.
    generation: int = 0

    @property
    def key_indexes(self) -> list[int]:
        names = [column.name for column in self.columns]
        return list(map(names.index, self.key))

    @property
    def key_of(self) -> Callable[[Row], Any]:
        """A key of one column is its value, and otherwise a tuple."""
        return itemgetter(*self.key_indexes)

    @property
    def delta_columns(self) -> Schema:
        return _delta_columns(self.columns)

    @property
    def stored_columns(self) -> Schema:
        """As logs and snapshots have them."""
        return tuple(map(Column, self.ids, (kind for _, kind in self.columns))) or self.columns

    @property
    def key_columns(self) -> Schema:
        """While these stay, so do the rows' keys. An integer is encoded as a long is."""
        keys = map(self.stored_columns.__getitem__, self.key_indexes)
        return tuple(
            Column(name, ColumnType.LONG if kind is ColumnType.INTEGER else kind) for name, kind in keys
        )

    @property
    def stored_deltas(self) -> Schema:
        return _delta_columns(self.stored_columns)

    def partitions_of(self, rows: Sequence[Row]) -> list[int]:
        return self.partitions_of_keys(map(self.key_of, rows)) if self.partitions > 1 else [0] * len(rows)

    def partitions_of_keys(self, keys: Iterable[Any]) -> list[int]:
        """Part of the stored format."""
        count = self.partitions
        return [each % count for each in map(crc32, map(encode, keys))]

    def keyless(self, rows: Sequence[Row]) -> list[int]:
        lacking = [at for at in self.key_indexes if None in map(itemgetter(at), rows)]
        return (
            [index for index, row in enumerate(rows) if any(row[at] is None for at in lacking)]
            if lacking
            else []
        )

    def check_keys(self, rows: Sequence[Row]) -> None:
        for index in self.keyless(rows):
            name = next(
                name for name, at in zip(self.key, self.key_indexes, strict=True) if rows[index][at] is None
            )
            raise RowError(
                f"row {index + 1}, column {name!r}: it is part of the key, and has no value; give it one"
            )

    def row_of_key(self, key: Any) -> Row:
        """With NULL in every other column."""
        values = dict(zip(self.key, key if len(self.key) > 1 else [key], strict=True))
        return tuple([values.get(name) for name, _ in self.columns])
