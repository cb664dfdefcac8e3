"""What changed between two messages, field by field."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import zip_longest
from typing import NamedTuple

from bus.fields import (
    ARRAY_TYPES,
    CONTAINER_TYPES,
    Field,
    FieldPath,
    FieldType,
    children,
    field_text,
    group_by_key,
)


class Change(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"


class Difference(NamedTuple):
    path: FieldPath
    kind: Change
    before: Field | None
    after: Field | None


def differences(before: list[Field], after: list[Field]) -> list[Difference]:
    """Pairs fields by name, and repeated names and array items by position. A move is no change."""
    return list(_compare_messages(before, after, ()))


def _compare_messages(before: list[Field], after: list[Field], parent: FieldPath) -> Iterator[Difference]:
    old_groups, new_groups = group_by_key(before), group_by_key(after)
    for key in new_groups | old_groups:
        olds, news = old_groups.get(key, []), new_groups.get(key, [])
        for index, (old, new) in enumerate(zip_longest(olds, news)):
            # The path leads to the field in the newer message, unless it is only in the older one.
            repeated = len(olds if new is None else news) > 1
            yield from _compare(old, new, (*parent, key, index) if repeated else (*parent, key))


def _compare(old: Field | None, new: Field | None, path: FieldPath) -> Iterator[Difference]:
    if old is None or new is None:
        yield Difference(path, Change.ADDED if old is None else Change.REMOVED, old, new)
        return
    if old.type is not new.type or old.id != new.id or not _same_scalar(old, new):
        yield Difference(path, Change.CHANGED, old, new)
    if old.type is new.type is FieldType.MSG:
        yield from _compare_messages(old.value, new.value, path)
    elif old.type is new.type and old.type in ARRAY_TYPES:
        for index, (old_item, new_item) in enumerate(zip_longest(children(old), children(new))):
            yield from _compare(old_item, new_item, (*path, index))


def _same_scalar(old: Field, new: Field) -> bool:
    if isinstance(old.value, float):
        # As text, NaN equals itself, and digits that a float cannot hold still count.
        return field_text(old) == field_text(new)
    return old.type in CONTAINER_TYPES or bool(old.value == new.value)
