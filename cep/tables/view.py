"""A table's rows in an order, kept in step with its changes, so that any window of it can be read at once."""

from collections.abc import Iterable, Sequence
from typing import Any

from sortedcontainers import SortedList

from cep.columns import Row
from cep.metrics.conditions import compile_over_names
from cep.tables.layout import Layout

# Sorts after every value of any type, as the first part of an entry.
_LAST = 1


class TableView:
    """Its entries are keys, or with a sort column: whether the value is missing, the value, and the key."""

    def __init__(self, layout: Layout, sort: str = "", where: str = "") -> None:
        """Raises ExpressionError."""
        self._names, self._key_of = [column.name for column in layout.columns], layout.key_of
        self._index = self._names.index(sort) if sort and (sort,) != layout.key else None
        self._condition = compile_over_names(where, dict(layout.columns), "column") if where.strip() else None
        self.entries = SortedList()

    def entries_of(self, rows: Sequence[Row]) -> list[Any]:
        if condition := self._condition:
            needed = [(name, self._names.index(name)) for name in condition.names]
            rows = [row for row in rows if condition.holds({name: row[at] for name, at in needed})]
        keys, at = map(self._key_of, rows), self._index
        if at is None:
            return list(keys)
        return [
            (0, value, key) if (value := row[at]) is not None and value == value else (_LAST, 0, key)
            for row, key in zip(rows, keys, strict=True)
        ]

    def entry_of_key(self, key: Any) -> Any:
        """In a view without a sort column."""
        return key

    def change(self, olds: Sequence[Row], news: Sequence[Row]) -> None:
        before, after = set(self.entries_of(olds)), set(self.entries_of(news))
        for entry in before - after:
            self.entries.remove(entry)
        self.entries.update(after - before)

    def keys(self, entries: Iterable[Any]) -> list[Any]:
        return list(entries) if self._index is None else [entry[2] for entry in entries]

    def window(self, offset: int, count: int, *, descending: bool = False) -> list[Any]:
        """The keys."""
        total = len(self.entries)
        start, stop = (
            (max(total - offset - count, 0), max(total - offset, 0))
            if descending
            else (offset, offset + count)
        )
        return self.keys(self.entries.islice(start, stop, reverse=descending))
