"""Bytes that no other codec reads."""

import re
from collections.abc import Mapping
from typing import Any

from bus.codecs.base import CodecError, Names
from bus.fields import Field, FieldType, hex_text

_WORD = re.compile(rb"[ -~]{3}")


def sniff(payload: bytes) -> bool:
    return True


def check(payload: bytes) -> None:
    """Any bytes will do."""


def decode(payload: bytes) -> list[Field]:
    return [Field(None, FieldType.OPAQUE, payload)]


def encode(fields: list[Field]) -> bytes:
    match fields:
        case []:
            return b""
        case [Field(value=bytes(data))]:
            return data
    raise CodecError("a bytes payload is one OPAQUE field; choose a format with fields, such as msgpack")


def values(payload: bytes, names: Names) -> Mapping[str, Any]:
    return {}


def preview(payload: bytes, limit: int) -> str:
    return hex_text(payload[: limit // 3 + 2])


def to_text(payload: bytes) -> str:
    return hex_text(payload)


def search_text(payload: bytes) -> bytes:
    """The hex pairs, and then any text among the bytes, such as the strings of a format we do not know."""
    words = "\n" + payload.decode(errors="replace") if _WORD.search(payload) else ""
    return (hex_text(payload) + words).encode()
