"""The differences between two messages."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from itertools import zip_longest

import msgspec

from bus.codecs import UNBOUND, CodecError
from bus.comparison.changes import differences
from bus.comparison.digests import Digest, exact_number
from bus.comparison.paths import ENVELOPE, FORMAT, HEADERS, KEY, REPLY, SUBJECT, path_text
from bus.comparison.rules import Rules, Tolerance, treatments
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
from bus.message import Message


class Kind(StrEnum):
    ADDED = "added"  # only in b
    REMOVED = "removed"  # only in a
    CHANGED = "changed"
    ORDER = "order"  # the values are the names of the fields
    PATTERN = "pattern"  # a value does not match its pattern


class Difference(msgspec.Struct, frozen=True):
    """The path is empty for a message as a whole. The side that lacks the field has None."""

    path: str
    kind: Kind
    a: str | None
    b: str | None
    a_type: str | None = None
    b_type: str | None = None


def compare_messages(a: Message, b: Message, rules: Rules) -> list[Difference]:
    return ComparedMessage(a, rules).differences(ComparedMessage(b, rules))


class ComparedMessage:
    """A message that is decoded at most once, however many others it is compared with."""

    def __init__(self, message: Message, rules: Rules, index: int = 0) -> None:
        self.message, self.rules, self.index = message, rules, index

    def differences(self, b: "ComparedMessage") -> list[Difference]:
        if (
            not self.rules.patterns
            and self.message.payload == b.message.payload
            and self.message.is_null == b.message.is_null
            and self._envelope == b._envelope
        ):
            return []
        return list(_Comparer(self.rules).fields(self._root, b._root, ()))

    @cached_property
    def digest(self) -> Digest:
        return Digest(self._root, (), self.rules)

    @cached_property
    def _envelope(self) -> list[Field]:
        message, rules, fields = self.message, self.rules, []
        if rules.compare_subjects:
            fields.append(Field(SUBJECT, FieldType.STRING, message.subject))
        if rules.compare_replies and message.reply:
            fields.append(Field(REPLY, FieldType.STRING, message.reply))
        if rules.compare_headers:
            # Brokers do not keep the order of different headers.
            headers = sorted(message.headers, key=lambda header: header[0])
            fields.append(
                Field(HEADERS, FieldType.MSG, [Field(key, FieldType.STRING, value) for key, value in headers])
            )
        if message.key is not None:
            fields.append(Field(KEY, FieldType.STRING, message.key.decode(errors="backslashreplace")))
        return fields

    @cached_property
    def _root(self) -> Field:
        format, fields = ("null", []) if self.message.is_null else _decoded(self.message)
        return Field(None, FieldType.MSG, [*self._envelope, Field(FORMAT, FieldType.STRING, format), *fields])


def _decoded(message: Message) -> tuple[str, list[Field]]:
    with suppress(CodecError):
        return UNBOUND.decode(message)
    payload = message.payload
    summary = f"{len(payload):,} bytes with the SHA-256 {hashlib.sha256(payload).hexdigest()}"
    return "too large to decode", [Field(None, FieldType.STRING, summary)]


class _Comparer:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._treatment = rules, treatments(rules)

    def fields(self, a: Field | None, b: Field | None, path: FieldPath) -> Iterator[Difference]:
        is_ignored, tolerance, pattern = self._treatment(path)
        if is_ignored:
            return
        if a is None or b is None:
            yield _difference(path, Kind.ADDED if a is None else Kind.REMOVED, a, b)
        elif a.type in CONTAINER_TYPES or b.type in CONTAINER_TYPES:
            if a.type is not b.type or a.id != b.id:
                yield _difference(path, Kind.CHANGED, a, b)
            if a.type is b.type is FieldType.MSG:
                yield from self._messages(a.value, b.value, path)
            elif a.type in ARRAY_TYPES and b.type in ARRAY_TYPES:
                yield from self._items(children(a), children(b), path)
        elif pattern and not (pattern.matches(field_text(a)) and pattern.matches(field_text(b))):
            yield _difference(path, Kind.PATTERN, a, b)
        elif a.id != b.id or not (pattern or _same_value(a, b, tolerance)):
            yield _difference(path, Kind.CHANGED, a, b)

    def _messages(self, a: list[Field], b: list[Field], path: FieldPath) -> Iterator[Difference]:
        if not self._rules.ignore_field_order:
            a_names, b_names = self._shared_names(a, b, path), self._shared_names(b, a, path)
            if a_names != b_names:
                yield Difference(path_text(path), Kind.ORDER, _listed(a_names), _listed(b_names))
        a_groups, b_groups = group_by_key(a), group_by_key(b)
        for key in a_groups | b_groups:
            in_a, in_b = a_groups.get(key, []), b_groups.get(key, [])
            if len(in_a) > 1 or len(in_b) > 1:
                yield from self._items(in_a, in_b, (*path, key))
            else:
                yield from self.fields(in_a[0] if in_a else None, in_b[0] if in_b else None, (*path, key))

    def _shared_names(self, fields: list[Field], others: list[Field], path: FieldPath) -> list[str]:
        left, names = Counter(field.key for field in others), []
        for field in fields:
            left[field.key] -= 1
            if left[field.key] >= 0 and not self._treatment((*path, field.key)).is_ignored:
                names.append(field.key)
        return names

    def _items(self, a: list[Field], b: list[Field], path: FieldPath) -> Iterator[Difference]:
        left = (
            self._without_twins(a, b, path) if self._rules.ignore_item_order else (enumerate(a), enumerate(b))
        )
        for in_a, in_b in zip_longest(*left):
            yield from self.fields(in_a and in_a[1], in_b and in_b[1], (*path, (in_a or in_b)[0]))

    def _without_twins(
        self, a: list[Field], b: list[Field], path: FieldPath
    ) -> tuple[Iterator[tuple[int, Field]], Iterator[tuple[int, Field]]]:
        """The items of each side that the other lacks, with their indexes."""

        def by_total(items: list[Field]) -> list[tuple[Digest, int]]:
            # Taking the lowest that fits leaves the higher ones for those that need them.
            digests = [(Digest(item, (*path, index), self._rules), index) for index, item in enumerate(items)]
            return sorted(digests, key=lambda pair: pair[0].total)

        waiting: dict[int, list[tuple[Digest, int]]] = {}
        for digest, index in reversed(by_total(b)):
            waiting.setdefault(digest.key, []).append((digest, index))
        a_left, b_left = dict(enumerate(a)), dict(enumerate(b))
        for digest, index in by_total(a):
            candidates = waiting.get(digest.key, [])
            for place in reversed(range(len(candidates))):
                other, other_index = candidates[place]
                if other.total > digest.total + digest.slack:
                    break
                if digest.may_equal(other) and not any(self.fields(a[index], b[other_index], (*path, index))):
                    del candidates[place], a_left[index], b_left[other_index]
                    break
        return iter(a_left.items()), iter(b_left.items())


def _same_value(a: Field, b: Field, tolerance: Tolerance | None) -> bool:
    if a.type is b.type and not differences([a], [b]):
        return True
    first, second = exact_number(a), exact_number(b)
    if first is None or second is None:
        return False
    if tolerance is None:
        return a.type is b.type and first == second
    allowed = max(Decimal(str(tolerance.absolute)), Decimal(str(tolerance.relative)) * abs(first))
    return abs(first - second) <= allowed


def _listed(names: list[str]) -> str:
    return ", ".join(name for name in names if name not in ENVELOPE)


def _difference(path: FieldPath, kind: Kind, a: Field | None, b: Field | None) -> Difference:
    texts = [None if field is None else field_text(field) for field in (a, b)]
    types = [
        field.type.value + (f", id {field.id}" if field.id else "") if field else None for field in (a, b)
    ]
    return Difference(path_text(path), kind, texts[0], texts[1], types[0], types[1])
