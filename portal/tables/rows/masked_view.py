"""A table's rows for a role with masks. They are masked before they are tested or sorted."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.utils.crypto import salted_hmac

from cep.columns import Row
from cep.tables.layout import Layout, encode
from cep.tables.view import TableView
from portal.lineage.columns import ColumnMasks


class MaskedView(TableView):
    """Rows with a hidden key come in an order that says nothing of it. An entry ends with the true key."""

    def __init__(self, layout: Layout, sort: str, where: str, masks: ColumnMasks) -> None:
        super().__init__(layout, sort, where)
        self._layout, self._masks = layout, masks
        self._index = self._names.index(sort) if sort else None

    def entries_of(self, rows: Sequence[Row]) -> list[Any]:
        condition, at = self._condition, self._index
        return [
            (*(() if at is None else _rank(shown[at])), *self._entry(row, shown))
            for row, shown in zip(rows, self._masks.rows(self._names, list(rows)), strict=True)
            if not condition or condition.holds(dict(zip(self._names, shown, strict=True)))
        ]

    def entry_of_key(self, key: Any) -> Any:
        row = self._layout.row_of_key(key)
        return self._entry(row, self._masks.rows(self._names, [row])[0])

    def _entry(self, row: Row, shown: Row) -> tuple[bytes, Any]:
        key = self._key_of(row)
        return b"" if self._key_of(shown) == key else stand_in(key), key

    def keys(self, entries: Iterable[Any]) -> list[Any]:
        return [entry[-1] for entry in entries]


def _rank(value: Any) -> tuple[bool, Any]:
    is_missing = value is None or value != value
    return is_missing, 0 if is_missing else value


def stand_in(key: Any) -> bytes:
    """Only this installation can work it out, so it is no help in guessing."""
    return salted_hmac("table key", encode(key), algorithm="sha256").digest()[:12]
