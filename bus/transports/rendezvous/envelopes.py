"""Envelopes: the messages in which a client and its daemon wrap everything. No I/O."""

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from bus.codecs import CodecError, decode, encode
from bus.codecs.rendezvous.layout import MAGIC, MSG_CODE, read_name, spans
from bus.fields import Field, FieldType, field_text
from bus.limits import KIB, MAX_MESSAGE_BYTES
from bus.message import Headers

INIT, INIT_REPLY, LISTEN, CANCEL, DATA, ADVISORY = "IRLCDA"
EMPTY_MESSAGE = b"\0\0\0\x08" + MAGIC
MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + 64 * KIB
# Marks the headers that show a received envelope's other fields. Sending ignores them.
HEADER_PREFIX = "rv:"

_DATA_FIELD = b"\x05data\x00\x01\x7a"
_BARE_NAME = b"\x07_data_\x00"
# What is not the body is decoded at once, so it has to be small.
_MAX_HEAD_BYTES = 64 * KIB
_CACHED_HEADS, _CACHED_HEAD_BYTES = 100_000, 400
_length_and_magic = struct.Struct(">I4s").unpack_from
_length = struct.Struct(">I").unpack_from


class Head(NamedTuple):
    """All of an envelope but its body. `others` are the fields that Busboard has no use for."""

    kind: str
    subject: str
    reply: str | None
    others: Headers


def _framed(fields: bytes) -> bytes:
    return (len(fields) + 8).to_bytes(4) + MAGIC + fields


def write_fields(*fields: Field) -> bytes:
    return encode(list(fields), "rendezvous")


def text_field(name: str | None, text: str) -> Field:
    return Field(name, FieldType.STRING, text)


def write_interest(kind: str, pattern: str) -> bytes:
    return write_fields(text_field("mtype", kind), Field("sub", FieldType.SUBJECT, pattern))


@lru_cache(maxsize=4096)
def _write_head(kind: str, subject: str, reply: str | None) -> bytes:
    fields = [Field("sub", FieldType.SUBJECT, subject), text_field("mtype", kind)]
    return write_fields(*fields, *([text_field("return", reply)] if reply else []))[8:] + _DATA_FIELD


def write_envelope(subject: str, body: bytes, reply: str | None = None, kind: str = DATA) -> bytes:
    """A submessage's length doubles as its field's size, so `body` goes in untouched."""
    return _framed(_write_head(kind, subject, reply) + body)


class Framer:
    """Cuts a byte stream into frames, wherever its chunks happen to end."""

    def __init__(self) -> None:
        self.oversized = 0
        self._chunks: list[bytes] = []
        self._missing = 8
        self._to_skip = 0

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Raises CodecError where the stream is not frames; nothing after that can be trusted."""
        if self._to_skip:
            skipped = min(self._to_skip, len(chunk))
            self._to_skip, chunk = self._to_skip - skipped, chunk[skipped:]
        self._chunks.append(chunk)
        self._missing -= len(chunk)
        if self._missing > 0:
            return
        data = b"".join(self._chunks)
        start, end, length = 0, len(data), 8
        while start + 8 <= end:
            length, magic = _length_and_magic(data, start)
            if magic != MAGIC or length < 8:
                raise CodecError(
                    f"expected the start of a message, and got {data[start : start + 8].hex(' ')}"
                )
            if length > MAX_FRAME_BYTES:
                self.oversized += 1
                self._to_skip = max(start + length - end, 0)
            elif start + length > end:
                break
            elif length > 8:  # an empty message is a ping
                yield data[start : start + length]
            start, length = min(start + length, end), 8
        self._chunks, self._missing = [data[start:]], start + length - end


class EnvelopeReader:
    """Leaves bodies as bytes. Most envelopes begin as an earlier one did, and are then read by a look-up."""

    def __init__(self) -> None:
        self._heads: dict[bytes, Head] = {}

    def read(self, frame: bytes) -> tuple[Head, bytes]:
        data_at = frame.find(_DATA_FIELD, 8, _CACHED_HEAD_BYTES)
        start, body = frame[8:data_at], frame[data_at + 8 :]
        ends_with_body = data_at > 0 and len(body) >= 8 and _length(body)[0] == len(body)
        if ends_with_body and (head := self._heads.get(start)):
            return head, body
        head, found_body, found_at = _read_whole(frame)
        if ends_with_body and found_at == data_at:
            if len(self._heads) >= _CACHED_HEADS:
                self._heads.clear()
            self._heads[start] = head
        return head, found_body


def _read_whole(frame: bytes) -> tuple[Head, bytes, int]:
    body, body_at, rest, at = EMPTY_MESSAGE, 0, [], 8
    for block, code, _, start, stop in spans(frame, 8, len(frame)):
        if not body_at and _name(block) == "data":
            body_at = at
            # Old programs put a bare value here. It becomes a message with the one field _data_.
            is_message = code == MSG_CODE
            body = (
                (stop - start + 4).to_bytes(4) + frame[start:stop] if is_message else _bare(frame, at, stop)
            )
        elif stop - (len(body) if body_at else 0) > _MAX_HEAD_BYTES:
            raise CodecError("the envelope is too large apart from its data")
        else:
            rest.append(frame[at:stop])
        at = stop
    return _head(decode(_framed(b"".join(rest)), "rendezvous").fields), body, body_at


def _name(block: bytes) -> str | None:
    try:
        return read_name(block)[0]
    except ValueError as error:
        raise CodecError(str(error)) from None


def _bare(frame: bytes, field_at: int, stop: int) -> bytes:
    return _framed(_BARE_NAME + frame[field_at + 1 + frame[field_at] : stop])


def _head(fields: list[Field]) -> Head:
    known: dict[str, str] = {}
    others = []
    for field in fields:
        if (
            field.name in ("mtype", "sub", "return")
            and field.name not in known
            and isinstance(field.value, str)
        ):
            known[field.name] = field.value
        else:
            others.append((HEADER_PREFIX + field.key, _one_line(field)))
    return Head(known.get("mtype", ""), known.get("sub", ""), known.get("return") or None, tuple(others))


def _one_line(field: Field) -> str:
    if field.type is FieldType.MSG:
        return "{" + " ".join(f"{child.key}={_one_line(child)}" for child in field.value) + "}"
    return field_text(field)
