"""CBOR (RFC 8949). Read here, since libraries drop repeated keys and the width of floats, and act on tags."""

import math
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import cbor2
from msgspec.structs import replace

from bus.codecs import braces, text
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
    BYTES_TYPES,
    CONTAINER_TYPES,
    FLOAT_TYPES,
    AsSent,
    Field,
    FieldType,
    children,
    integer_type,
    plain_value,
    plain_values,
)
from bus.limits import MAX_NESTING
from bus.text.times import read_timestamp
from bus.times import SECOND_US, format_time, from_datetime

FORMAT = "cbor"

_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG, _SIMPLE = range(8)
_TIME_TEXT, _EPOCH_TIME, _BIG_UNSIGNED, _BIG_NEGATIVE, _DECIMAL = range(5)
_BREAK = b"\xff"
_FLOATS = {0xF9: (FieldType.F32, ">e"), 0xFA: (FieldType.F32, ">f"), 0xFB: (FieldType.F64, ">d")}
_FALSE, _TRUE, _NULL = 20, 21, 22
# Python refuses to write an integer of thousands of digits.
_MAX_INTEGER_BYTES = 1024


class _Reader:
    """With a `limit`, it reads only what a preview of that many characters needs."""

    def __init__(self, payload: bytes, limit: int | None = None) -> None:
        self._payload, self._at, self._limit = payload, 0, limit
        self._items_left = math.inf if limit is None else limit + 2

    def whole(self) -> Field:
        root = self._item(1)
        if self._items_left > 0 and self._at < len(self._payload):
            raise CodecError(f"offset {self._at}: more bytes follow the end of the item")
        return root

    def _advance(self, size: int) -> int:
        if self._at + size > len(self._payload):
            raise CodecError(f"offset {self._at}: the payload ends in the middle of an item")
        self._at += size
        return self._at - size

    def _head(self) -> tuple[int, int]:
        """The major type and its argument, which is -1 for an indefinite length."""
        first = self._payload[self._advance(1)]
        major, info = divmod(first, 32)
        if info < 24:
            return major, info
        if info < 28:
            return major, int.from_bytes(self._payload[self._advance(1 << info - 24) : self._at])
        if info == 31 and _BYTES <= major <= _MAP:
            return major, -1
        raise CodecError(f"offset {self._at - 1}: no item starts with the byte {first:02X}")

    def _has_more(self, count: int, read: int) -> bool:
        if self._items_left <= 0 or count >= 0:
            return self._items_left > 0 and read < count
        is_over = self._payload.startswith(_BREAK, self._at)
        self._at += is_over
        return not is_over

    def _item(self, depth: int) -> Field:
        start, self._items_left = self._at, self._items_left - 1
        major, number = self._head()
        if major <= _NEGATIVE:
            return _integer(number if major == _UNSIGNED else -1 - number)
        if major <= _TEXT:
            data = self._string(major, number)
            if major == _BYTES:
                return Field(None, FieldType.OPAQUE, data)
            return Field(None, FieldType.STRING, utf8_text(data, start + 1))
        if major == _SIMPLE:
            return _simple(self._payload[start : self._at], number)
        if depth > MAX_NESTING:
            raise too_deep(f"offset {start}")
        if major == _TAG:
            return self._tagged(number, start, depth)
        items: list[Field] = []
        while self._has_more(number, len(items)):
            items.append(self._pair(depth + 1) if major == _MAP else self._item(depth + 1))
        return Field(None, FieldType.MSG if major == _MAP else FieldType.LIST, items)

    def _string(self, major: int, size: int) -> bytes:
        if size >= 0:
            shown = size if self._limit is None else self._limit + 4
            return head(self._payload, shown, self._advance(size), self._at)
        chunks: list[bytes] = []
        while self._has_more(size, 0):
            start, (chunk_major, chunk_size) = self._at, self._head()
            if chunk_major != major or chunk_size < 0:
                raise CodecError(f"offset {start}: a piece of a string is of another type")
            chunks.append(self._string(major, chunk_size))
        return b"".join(chunks)

    def _pair(self, depth: int) -> Field:
        start, key = self._at, self._item(depth)
        if key.type in CONTAINER_TYPES:
            raise CodecError(f"offset {start}: a map or an array as a key is not supported")
        written, field = self._payload[start : self._at], self._item(depth)
        field.name = _name(key)
        if key.type is not FieldType.STRING:
            field.sent = replace(field.sent or AsSent(FORMAT), name=written)
        return field

    def _tagged(self, tag: int, start: int, depth: int) -> Field:
        """A container remembers its tags, and any other item all of its bytes."""
        own, field = self._payload[start : self._at], self._item(depth + 1)
        with suppress(ValueError, OverflowError):
            field = _meaning(tag, field)
        if field.type in CONTAINER_TYPES:
            field.sent = AsSent(FORMAT, value=own + (field.sent.value or b"" if field.sent else b""))
        elif self._limit is None:
            field.sent = AsSent(FORMAT, value=self._payload[start : self._at])
        return field


def _name(key: Field) -> str:
    return str(key.value) if key.type is FieldType.STRING else braces.short_value(key)


def _integer(number: int) -> Field:
    return Field(None, integer_type(number), number)


def _simple(written: bytes, number: int) -> Field:
    if written[0] in _FLOATS:
        kind, layout = _FLOATS[written[0]]
        sent = AsSent(FORMAT, value=written) if layout == ">e" else None
        return Field(None, kind, struct.unpack(layout, written[1:])[0], sent=sent)
    if number in (_FALSE, _TRUE):
        return Field(None, FieldType.BOOL, number == _TRUE)
    return Field(None, FieldType.NULL, None, sent=None if number == _NULL else AsSent(FORMAT, value=written))


def _meaning(tag: int, content: Field) -> Field:
    """Any other tag leaves its content as it is."""
    value = content.value
    if tag == _TIME_TEXT and isinstance(value, str) and (moment := read_timestamp(value)):
        return Field(None, FieldType.DATETIME, from_datetime(moment))
    if tag == _EPOCH_TIME and type(value) in (int, float) and abs(value) < 2**40:
        return Field(None, FieldType.DATETIME, round(value * SECOND_US))
    if (
        tag in (_BIG_UNSIGNED, _BIG_NEGATIVE)
        and isinstance(value, bytes)
        and len(value) <= _MAX_INTEGER_BYTES
    ):
        return _integer(int.from_bytes(value) if tag == _BIG_UNSIGNED else -1 - int.from_bytes(value))
    if (
        tag == _DECIMAL
        and content.type is FieldType.LIST
        and [type(each.value) for each in value] == [int, int]
    ):
        return Field(None, FieldType.F64, float(f"{value[1].value}e{value[0].value}"))
    return content


def sniff(payload: bytes) -> bool:
    """As in MessagePack, only a map or an array counts. It may have tags."""
    if not payload or payload[0] >> 5 not in (_ARRAY, _MAP, _TAG) or text.sniff(payload):
        return False
    return (payload[0] >> 5 != _TAG and len(payload) <= SNIFF_BYTES) or container_in(payload) is not None


def container_in(payload: bytes) -> Field | None:
    """The map or array that it is. Of a large payload, only the start is read."""
    try:
        root = _Reader(payload, None if len(payload) <= SNIFF_BYTES else 32).whole()
    except CodecError:
        return None
    return root if root.type in CONTAINER_TYPES else None


def check(payload: bytes) -> None:
    _Reader(payload).whole()


def decode(payload: bytes) -> list[Field]:
    item = _Reader(payload).whole()
    return list(item.value) if item.type is FieldType.MSG else [item]


def values(payload: bytes, names: Names) -> Mapping[str, Any]:
    return plain_values(field for field in decode(payload) if names is None or field.key in names)


def encode(fields: list[Field]) -> bytes:
    return _write(sole_value(fields) or Field(None, FieldType.MSG, fields), 1)


def _write(field: Field, depth: int) -> bytes:
    sent = field.sent.value if field.sent and field.sent.format == FORMAT else None
    if field.type not in CONTAINER_TYPES:
        try:
            return sent if sent and _still_says(sent, field) else _write_scalar(field)
        except (*MISFIT_ERRORS, struct.error, cbor2.CBORError) as error:
            raise misfit(field, "CBOR", error) from None
    if depth > MAX_NESTING:
        raise too_deep(f"field {field.key!r}")
    items, is_map = children(field), field.type is FieldType.MSG
    # A length is written like an unsigned integer, but for its major type.
    length = cbor2.dumps(len(items))
    start = bytes([length[0] | (_MAP if is_map else _ARRAY) << 5]) + length[1:]
    content = [(_write_key(item) if is_map else b"") + _write(item, depth + 1) for item in items]
    return b"".join([sent or b"", start, *content])


def _still_says(sent: bytes, field: Field) -> bool:
    read = _Reader(sent).whole()
    return read.type is field.type and repr(read.value) == repr(field.value)


def _write_key(field: Field) -> bytes:
    written = field.sent.name if field.sent and field.sent.format == FORMAT else None
    if written and _name(_Reader(written).whole()) == field.name:
        return written
    return _write(Field(field.name, FieldType.STRING, field.key), 0)


def _write_scalar(field: Field) -> bytes:
    kind, value = field.type, field.value
    if kind in FLOAT_TYPES:
        return (
            b"\xfa" + struct.pack(">f", value)
            if kind is FieldType.F32
            else b"\xfb" + struct.pack(">d", value)
        )
    if kind is FieldType.DATETIME:
        seconds, fraction = divmod(value, SECOND_US)
        tagged = (_TIME_TEXT, format_time(value)) if fraction else (_EPOCH_TIME, seconds)
        return cbor2.dumps(cbor2.CBORTag(*tagged))
    return cbor2.dumps(plain_value(field) if kind in BYTES_TYPES else value)


def preview(payload: bytes, limit: int) -> str:
    return braces.short_value(_Reader(payload, limit).whole())


def to_text(payload: bytes) -> str:
    return braces.in_full(_Reader(payload).whole())


def search_text(payload: bytes) -> bytes:
    return braces.short_value(_Reader(payload).whole()).encode()
