"""Picks the codec for a payload: the first that likes the look of it and then reads it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from bus.codecs import binary, json, msgpack, rendezvous, text, xml
from bus.codecs.base import Codec, CodecError, Names
from bus.codecs.braces import visible
from bus.fields import Field
from bus.limits import KIB, MAX_DECODED_BYTES, MAX_MESSAGE_BYTES, size_text

T = TypeVar("T")

EMPTY = "empty"

CODECS: dict[str, Codec] = {
    "rendezvous": rendezvous,
    "json": json,
    "xml": xml,
    "msgpack": msgpack,
    "text": text,
    "bytes": binary,
}
FORMATS = tuple(CODECS)

_OPENING_BRACE = ord("{")
_JSON_OR_TEXT = (json, text)

# A list shows many previews a second, so a larger payload's format is judged by its look alone.
MAX_PREVIEW_CHECK_BYTES = 64 * KIB


class Decoded(NamedTuple):
    format: str
    fields: list[Field]


class Preview(NamedTuple):
    format: str
    text: str
    cut: bool


def detect(payload: bytes) -> str:
    if not payload:
        return EMPTY
    checked = len(payload) <= MAX_DECODED_BYTES
    return _first(payload, lambda codec: codec.check(payload) if checked else None)[0]


def decode(payload: bytes, format: str | None = None) -> Decoded:
    """Raises CodecError only if a format is forced."""
    if not payload and format in (None, EMPTY):
        return Decoded(EMPTY, [])
    return Decoded(*_read(payload, format, lambda codec: codec.decode(payload)))


def encode(fields: list[Field], format: str) -> bytes:
    if format == EMPTY and not fields:
        return b""
    payload = _codec(format).encode(fields)
    if len(payload) > MAX_MESSAGE_BYTES:
        raise CodecError(
            f"the message would be {size_text(len(payload))}, past the limit of "
            f"{size_text(MAX_MESSAGE_BYTES)}; shorten it or raise BUSBOARD_MAX_MESSAGE_BYTES"
        )
    return payload


def values(payload: bytes, names: Names = None) -> Mapping[str, Any]:
    """The payload as plain values; top-level names outside `names` may be missing. Never raises."""
    if not payload:
        return {}
    # Filters call this for every message, so it spares itself the closure that _first needs.
    for codec in _JSON_OR_TEXT if payload[0] == _OPENING_BRACE else CODECS.values():
        if codec.sniff(payload):
            try:
                return codec.values(payload, names)
            except CodecError:
                continue
    return {}


def preview(payload: bytes, limit: int = 200) -> Preview:
    """One line of at most `limit` characters."""
    if not payload:
        return Preview(EMPTY, "", cut=False)

    def read(codec: Codec) -> str:
        if len(payload) <= MAX_PREVIEW_CHECK_BYTES:
            codec.check(payload)
        return codec.preview(payload, limit)

    format, start = _first(payload, read)
    line = visible(start[: limit + 1])
    return Preview(format, line[:limit], cut=len(line) > limit)


def to_text(payload: bytes, format: str | None = None) -> str:
    """The whole message as readable text. Raises CodecError only if a format is forced."""
    if not payload and format in (None, EMPTY):
        return ""
    return _read(payload, format, lambda codec: codec.to_text(payload))[1]


def search_text(payload: bytes) -> bytes:
    """The UTF-8 text that plain and regular-expression filters search."""
    return _first(payload, lambda codec: codec.search_text(payload))[1] if payload else b""


def _codec(format: str) -> Codec:
    if format not in CODECS:
        raise CodecError(f"there is no format {format!r}; choose one of {', '.join(FORMATS)}")
    return CODECS[format]


def _read(payload: bytes, format: str | None, read: Callable[[Codec], T]) -> tuple[str, T]:
    if format is None:
        return _first(payload, read)
    codec = _codec(format)
    try:
        return format, read(codec)
    except CodecError as error:
        raise CodecError(f"the payload cannot be read as {format}: {error}") from None


def _first(payload: bytes, read: Callable[[Codec], T]) -> tuple[str, T]:
    for format, codec in CODECS.items():
        if codec.sniff(payload):
            try:
                return format, read(codec)
            except CodecError:
                continue
    raise AssertionError("the bytes codec reads every payload")
