"""The quick way for Rendezvous messages whose columns are top-level numbers and strings.

A sender writes the same fields again and again, so a message with known framing is unpacked in one call.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from bus.codecs import CodecError, rendezvous
from bus.codecs.rendezvous.layout import STRING_CODE, read_name, read_text, spans
from bus.codecs.rendezvous.scalars import NUMBER_READERS, struct_letter
from bus.fields import FLOAT_TYPES, INTEGER_TYPES, NAMELESS, FieldType
from bus.limits import KIB
from cep.coercion import INTEGER_RANGE, LONG_RANGE
from cep.columns import ColumnType, Schema

_LONGEST_BYTES = 4 * KIB
_MOST_LAYOUTS, _MOST_OF_ONE_LENGTH = 512, 8
_RANGES = {ColumnType.INTEGER: INTEGER_RANGE, ColumnType.LONG: LONG_RANGE}
# The fields that a column takes as they are.
_TAKEN = {
    ColumnType.STRING: {FieldType.STRING},
    ColumnType.FLOAT: FLOAT_TYPES,
    **dict.fromkeys(_RANGES, INTEGER_TYPES),
}

_Unpack = Callable[[bytes], tuple[Any, ...]]


class _Layout(NamedTuple):
    read_framing: _Unpack
    framing: tuple[bytes, ...]
    # None where the messages need a closer look.
    read_values: _Unpack | None
    # For each value, its column's index.
    targets: list[int]


class FlatRendezvous:
    def __init__(self, fields: Schema) -> None:
        """Each is named as in the payloads."""
        self._fields = fields
        self._indexes = {field.name: index for index, field in enumerate(fields)}
        self._layouts: dict[int, list[_Layout]] = {}
        self._count = 0

    @staticmethod
    def can_read(fields: Schema) -> bool:
        names = dict(fields)
        return len(names) == len(fields) and NAMELESS not in names and _TAKEN.keys() >= set(names.values())

    def fill(self, columns: list[list[Any]], payloads: list[bytes], doubtful: set[int]) -> None:
        """Takes the indexes of the payloads that it has read out of `doubtful`."""
        alike: defaultdict[int, list[int]] = defaultdict(list)
        layouts: dict[int, _Layout] = {}
        for index in doubtful:
            if layout := self._layout_of(payloads[index]):
                alike[id(layout)].append(index)
                layouts[id(layout)] = layout
        for key, indexes in alike.items():
            layout = layouts[key]
            if layout.read_values is None:
                continue
            found = zip(*[layout.read_values(payloads[index]) for index in indexes], strict=True)
            values = [self._plain(each, target) for each, target in zip(found, layout.targets, strict=True)]
            if all(values):
                for target, own in zip(layout.targets, values, strict=True):
                    column = columns[target]
                    for index, value in zip(indexes, own, strict=True):
                        column[index] = value
                doubtful.difference_update(indexes)

    def _plain(self, values: Sequence[Any], target: int) -> Sequence[Any]:
        """Empty if one does not fit."""
        column_type = self._fields[target].type
        if column_type is ColumnType.STRING:
            return [read_text(value.partition(b"\0")[0]) for value in values]
        allowed = _RANGES.get(column_type)
        return values if allowed is None or (min(values) in allowed and max(values) in allowed) else ()

    def _layout_of(self, payload: bytes) -> _Layout | None:
        known = self._layouts.get(len(payload), ())
        for layout in known:
            if layout.read_framing(payload) == layout.framing:
                return layout
        has_room = self._count < _MOST_LAYOUTS and len(known) < _MOST_OF_ONE_LENGTH
        if not (has_room and len(payload) <= _LONGEST_BYTES and rendezvous.sniff(payload)):
            return None
        try:
            layout = self._learn(payload)
        except (CodecError, ValueError):
            return None
        self._layouts.setdefault(len(payload), []).append(layout)
        self._count += 1
        return layout

    def _learn(self, payload: bytes) -> _Layout:
        framing, values, targets, at, is_plain = ">", ">", [], 0, True
        for block, code, _, start, stop in spans(payload, 8, len(payload)):
            size, value = stop - start, f"{stop - start}x"
            if (target := self._indexes.get(read_name(block)[0] or NAMELESS)) is not None:
                number = NUMBER_READERS.get((code, size))
                kind = number[0] if number else FieldType.STRING if code == STRING_CODE else None
                is_plain &= kind in _TAKEN[self._fields[target].type] and target not in targets
                value = struct_letter(number[0]) if number else f"{size}s"
                targets.append(target)
            framing, values, at = f"{framing}{start - at}s{size}x", f"{values}{start - at}x{value}", stop
        read_framing = struct.Struct(f"{framing}{len(payload) - at}s").unpack
        read_values = struct.Struct(values).unpack_from if is_plain else None
        return _Layout(read_framing, read_framing(payload), read_values, targets)
