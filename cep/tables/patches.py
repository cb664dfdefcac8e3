"""Writes that depend on the stored row. A leader resolves them in their turn, so no other write comes between."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from cep.columns import Column, ColumnType, Row, Rows, Schema
from cep.row_batches import decode_rows, encode_rows
from cep.tables.copy import Copy
from cep.tables.layout import encode

PATCHES = "patches"
PATCHES_VERSION = 1
# In a row, in place of a value that is not given.
OMITTED: Any = ...


class Condition(NamedTuple):
    """What the stored row must be for a patch to apply. `id` names the outcome for whoever waits for it."""

    id: str
    # None if there must be no row with the key. Omitted columns may hold anything.
    expected: Row | None

    def holds(self, stored: Row | None) -> bool:
        if stored is None or self.expected is None:
            return stored is self.expected
        return not unexpected(self.expected, stored)


class Outcome(NamedTuple):
    is_applied: bool
    # As the leader found it.
    stored: Row | None


def unexpected(expected: Row, stored: Row) -> list[int]:
    """Encoded values are compared, so that NaN is NaN."""
    return [
        at for at, each in enumerate(expected) if each is not OMITTED and encode(each) != encode(stored[at])
    ]


def merged(patch: Row, stored: Row | None) -> Row:
    olds = stored or (None,) * len(patch)
    return tuple([old if new is OMITTED else new for new, old in zip(patch, olds, strict=True)])


class _Stored(msgspec.Struct, array_like=True):
    """Both are batches of rows, which name their columns. With a condition, a second row is what it expects."""

    values: bytes
    given: bytes
    condition_id: str


def _flags(schema: Schema) -> Schema:
    return tuple(Column(name, ColumnType.BOOLEAN) for name, _ in schema)


def encode_patches(schema: Schema, rows: Sequence[Row], condition: Condition | None = None) -> bytes:
    """A condition goes with one row."""
    rows = [*rows, condition.expected] if condition and condition.expected else rows
    values = encode_rows(schema, Rows([], [merged(row, None) for row in rows]))
    given = encode_rows(
        _flags(schema), Rows([], [tuple([each is not OMITTED for each in row]) for row in rows])
    )
    return encode(_Stored(values, given, condition.id if condition else ""))


def decode_patches(data: bytes, schema: Schema) -> tuple[list[Row], Condition | None]:
    """A column that was added since is omitted."""
    stored = msgspec.msgpack.decode(data, type=_Stored)
    pairs = zip(
        decode_rows(stored.values, schema).rows, decode_rows(stored.given, _flags(schema)).rows, strict=True
    )
    rows = [
        tuple([value if is_given else OMITTED for value, is_given in zip(*pair, strict=True)])
        for pair in pairs
    ]
    if not stored.condition_id:
        return rows, None
    return rows[:1], Condition(stored.condition_id, rows[1] if rows[1:] else None)


def resolve(
    copy: Copy, rows: Sequence[Row], deletions: Collection[int], patches: Mapping[int, Condition | None]
) -> tuple[list[Row], list[int], dict[str, Outcome]]:
    """Gives whole rows and deletions for `Copy.stage`. `deletions` and the keys of `patches` are indexes of `rows`."""
    whole, deleted, outcomes = list[Row](), list[int](), dict[str, Outcome]()
    latest, key_of, deleting = dict[Any, Row | None](), copy.layout.key_of, set(deletions)
    for index, row in enumerate(rows):
        key = key_of(row)
        if index in patches:
            if key not in latest:
                latest[key] = copy.decoded([copy.rows[key]])[0] if key in copy.rows else None
            if condition := patches[index]:
                outcomes[condition.id] = Outcome(condition.holds(latest[key]), latest[key])
                if not outcomes[condition.id].is_applied:
                    continue
            row = merged(row, latest[key])
        if index in deleting:
            deleted.append(len(whole))
        latest[key] = None if index in deleting else row
        whole.append(row)
    return whole, deleted, outcomes
