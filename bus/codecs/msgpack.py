"""MessagePack. Read here, since libraries drop repeated keys and the width of floats."""

import re
import struct
from collections.abc import Mapping
from typing import Any

import msgspec

from bus.codecs import braces, cbor, text
from bus.codecs.base import (
    MISFIT_ERRORS,
    SNIFF_BYTES,
    CodecError,
    Names,
    head,
    misfit,
    sole_value,
    too_deep,
    utf8_text,
)
from bus.fields import (
    CONTAINER_TYPES,
    FLOAT_TYPES,
    AsSent,
    Field,
    FieldType,
    UserValue,
    children,
    integer_type,
    plain_value,
    plain_values,
)
from bus.limits import MAX_NESTING
from bus.times import SECOND_US

FORMAT = "msgpack"
TIMESTAMP = -1

_split_map = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
_serialize = msgspec.msgpack.Encoder().encode

_CONTAINERS = frozenset([*range(0x80, 0xA0), *range(0xDC, 0xE0)])
_PRINTABLE = bytes(range(0x20, 0x7F)) + b"\t\r\n"
_NAMELESS_MAP = re.compile(rb"[\x81-\x8f](?![\xa1-\xbf][^\0-\x1f]|\xd9)")
_CONSTANTS = {0xC0: (FieldType.NULL, None), 0xC2: (FieldType.BOOL, False), 0xC3: (FieldType.BOOL, True)}


def _markers(kind: FieldType, first: int, layouts: str) -> dict[int, tuple[FieldType, struct.Struct]]:
    return {first + step: (kind, struct.Struct(">" + layout)) for step, layout in enumerate(layouts)}


# The markers that a number follows: the value itself, or its size or count.
_NUMBERED = (
    _markers(FieldType.OPAQUE, 0xC4, "BHI")
    | _markers(FieldType.USER, 0xC7, "BHI")
    | _markers(FieldType.F32, 0xCA, "f")
    | _markers(FieldType.F64, 0xCB, "d")
    | _markers(FieldType.I64, 0xCC, "BHIQbhiq")
    | _markers(FieldType.STRING, 0xD9, "BHI")
    | _markers(FieldType.LIST, 0xDC, "HI")
    | _markers(FieldType.MSG, 0xDE, "HI")
)
# The markers that hold their number.
_SELF_CONTAINED: dict[int, tuple[FieldType, Any]] = (
    {marker: (FieldType.I64, marker) for marker in range(0x80)}
    | {0x80 + count: (FieldType.MSG, count) for count in range(16)}
    | {0x90 + count: (FieldType.LIST, count) for count in range(16)}
    | {0xA0 + size: (FieldType.STRING, size) for size in range(32)}
    | {0xD4 + power: (FieldType.USER, 2**power) for power in range(5)}
    | {marker: (FieldType.I64, marker - 256) for marker in range(0xE0, 0x100)}
    | _CONSTANTS
)
_SIZED = frozenset({FieldType.STRING, FieldType.OPAQUE, FieldType.USER})


class _Reader:
    """With a `limit`, reads only as many values, and as much of each, as that many characters can show."""

    def __init__(self, payload: bytes, limit: int | None = None) -> None:
        self.payload = payload
        self.position = 0
        self.limit = limit
        self.values_left = len(payload) + 1 if limit is None else limit + 2

    def root(self, depth: int = 1) -> Field:
        field = self._value(depth)
        if self.values_left > 0 and self.position < len(self.payload):
            raise CodecError(f"offset {self.position}: more bytes follow the end of the value")
        return field

    def header(self) -> tuple[FieldType, Any]:
        start = self._take(1)
        marker = self.payload[start]
        if known := _SELF_CONTAINED.get(marker):
            return known
        if marker not in _NUMBERED:
            raise CodecError(f"offset {start}: no value starts with the byte {marker:02X}")
        kind, layout = _NUMBERED[marker]
        (number,) = layout.unpack_from(self.payload, self._take(layout.size))
        return integer_type(number) if kind is FieldType.I64 else kind, number

    def _take(self, size: int) -> int:
        start = self.position
        self.position += size
        if self.position > len(self.payload):
            raise CodecError(f"offset {start}: the payload ends in the middle of a value")
        return start

    def _value(self, depth: int) -> Field:
        self.values_left -= 1
        kind, number = self.header()
        if kind in _SIZED:
            return self._sized(kind, number)
        if kind not in CONTAINER_TYPES:
            return Field(None, kind, number)
        if depth > MAX_NESTING:
            raise too_deep(f"offset {self.position}")
        read = self._entry if kind is FieldType.MSG else self._value
        items: list[Field] = []
        while len(items) < number and self.values_left > 0:
            items.append(read(depth + 1))
        return Field(None, kind, items)

    def _entry(self, depth: int) -> Field:
        start = self.position
        key = self._value(depth)
        if key.type in CONTAINER_TYPES:
            raise CodecError(f"offset {start}: a map or an array as a key is not supported")
        end = self.position
        field = self._value(depth)
        if key.type is FieldType.STRING:
            field.name = key.value
        else:
            field.name = braces.short_value(key)
            field.sent = AsSent(
                FORMAT, self.payload[start:end], value=field.sent.value if field.sent else None
            )
        return field

    def _sized(self, kind: FieldType, size: int) -> Field:
        code = struct.unpack_from("b", self.payload, self._take(1))[0] if kind is FieldType.USER else 0
        start = self._take(size)
        data = head(self.payload, size if self.limit is None else self.limit + 4, start, self.position)
        if kind is FieldType.USER:
            return _extension(code, data)
        return Field(None, kind, utf8_text(data, start) if kind is FieldType.STRING else data)


def _extension(code: int, data: bytes) -> Field:
    if code != TIMESTAMP or len(data) not in (4, 8, 12):
        return Field(None, FieldType.USER, UserValue(code, data))
    if len(data) == 12:
        nanoseconds, seconds = struct.unpack(">Iq", data)
    else:
        nanoseconds, seconds = divmod(int.from_bytes(data), 2**34)
    time_us = seconds * SECOND_US + nanoseconds // 1000
    exact = nanoseconds < 10**9 and _timestamp(time_us) == data
    return Field(None, FieldType.DATETIME, time_us, sent=None if exact else AsSent(FORMAT, value=data))


def _timestamp(time_us: int) -> bytes:
    seconds, microseconds = divmod(time_us, SECOND_US)
    if not 0 <= seconds < 2**34:
        return struct.pack(">Iq", microseconds * 1000, seconds)
    packed = microseconds * 1000 << 34 | seconds
    return packed.to_bytes(4 if packed < 2**32 else 8)


def sniff(payload: bytes) -> bool:
    """Only a map or an array counts: nearly any one byte would pass for a scalar."""
    if not payload or payload[0] not in _CONTAINERS or text.sniff(payload):
        return False
    # In Windows' encodings, a dagger and twelve letters make a map of numbers.
    if 0x80 < payload[0] < 0x90 and not payload[1:SNIFF_BYTES].translate(None, _PRINTABLE):
        return False
    if _is_rather_cbor(payload):
        return False
    if len(payload) > SNIFF_BYTES:
        try:
            _Reader(payload, limit=32).root()
        except CodecError:
            return False
    return True


def _is_rather_cbor(payload: bytes) -> bool:
    """Some bytes are sound in both formats: CBOR's [45] is {24: 45} here."""
    if _NAMELESS_MAP.match(payload):
        return cbor.container_in(payload) is not None
    # Only these can be CBOR: 16 items or more, or an array of unstated length.
    if not (0x90 <= payload[0] <= 0x9F and len(payload) > 15 and (theirs := cbor.container_in(payload))):
        return False
    try:
        ours = _Reader(payload, None if len(payload) <= SNIFF_BYTES else 32).root()
    except CodecError:
        return True
    # The wrong reading gives a jumble of types.
    here, there = (len({item.type for item in each.value}) for each in (ours, theirs))
    return there < here or (there == here and payload[0] == 0x9F)


def check(payload: bytes) -> None:
    decode(payload)


def decode(payload: bytes) -> list[Field]:
    root = _Reader(payload).root()
    return root.value if root.type is FieldType.MSG else [root]


def values(payload: bytes, names: Names) -> Mapping[str, Any]:
    if names is not None:
        try:
            entries = _split_map(payload)
        except (ValueError, RecursionError, msgspec.DecodeError):
            entries = {}
        # Fewer entries than the map announces means that a key is repeated.
        if entries and len(entries) == _Reader(payload).header()[1]:
            wanted = names.intersection(entries)
            return {name: plain_value(_Reader(bytes(entries[name])).root(depth=2)) for name in wanted}
    return plain_values(decode(payload))


def encode(fields: list[Field]) -> bytes:
    return _write(sole_value(fields) or Field(None, FieldType.MSG, fields), 1)


def _write(field: Field, depth: int) -> bytes:
    try:
        if field.type not in CONTAINER_TYPES:
            return _write_scalar(field)
        if depth > MAX_NESTING:
            raise too_deep(f"field {field.key!r}")
        items = children(field)
        if field.type is FieldType.MSG:
            entries = [_write_key(item) + _write(item, depth + 1) for item in items]
            return _count(len(items), 0x80, 0xDE) + b"".join(entries)
        return _count(len(items), 0x90, 0xDC) + b"".join([_write(item, depth + 1) for item in items])
    except (*MISFIT_ERRORS, struct.error) as error:
        raise misfit(field, "MessagePack", error) from None


def _count(count: int, short_marker: int, long_marker: int) -> bytes:
    if count < 16:
        return bytes([short_marker + count])
    return (
        struct.pack(">BH", long_marker, count)
        if count < 2**16
        else struct.pack(">BI", long_marker + 1, count)
    )


def _write_key(field: Field) -> bytes:
    sent = field.sent.name if field.sent and field.sent.format == FORMAT else None
    return sent if sent and braces.short_value(_Reader(sent).root()) == field.name else _serialize(field.key)


def _write_scalar(field: Field) -> bytes:
    kind, value = field.type, field.value
    if kind in FLOAT_TYPES:
        return struct.pack(">Bf", 0xCA, value) if kind is FieldType.F32 else struct.pack(">Bd", 0xCB, value)
    if kind is FieldType.DATETIME:
        sent = field.sent.value if field.sent and field.sent.format == FORMAT else None
        unchanged = sent and _extension(TIMESTAMP, sent).value == value
        return _serialize(msgspec.msgpack.Ext(TIMESTAMP, sent if sent and unchanged else _timestamp(value)))
    return _serialize(msgspec.msgpack.Ext(*value) if kind is FieldType.USER else value)


def preview(payload: bytes, limit: int) -> str:
    return braces.short_value(_Reader(payload, limit).root())


def to_text(payload: bytes) -> str:
    return braces.in_full(_Reader(payload).root())


def search_text(payload: bytes) -> bytes:
    return braces.short_value(_Reader(payload).root()).encode()
