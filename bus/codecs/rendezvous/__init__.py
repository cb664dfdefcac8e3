"""The Rendezvous binary format (RVMSG)."""

from collections.abc import Mapping
from typing import Any

from bus.codecs import braces
from bus.codecs.base import Names
from bus.codecs.rendezvous.layout import MAGIC
from bus.codecs.rendezvous.reader import PreviewReader, Reader
from bus.codecs.rendezvous.writer import write_message
from bus.fields import Field, FieldType
from bus.limits import KIB, MAX_DECODED_BYTES, MAX_MESSAGE_BYTES


def sniff(payload: bytes) -> bool:
    return payload[4:8] == MAGIC and int.from_bytes(payload[:4]) == len(payload)


def check(payload: bytes) -> None:
    # Values of up to 256 KiB are read through; longer ones are judged by their start.
    PreviewReader(payload, characters=32 * KIB, fields=len(payload)).read()


def decode(payload: bytes) -> list[Field]:
    return Reader(payload, MAX_MESSAGE_BYTES).read()


def encode(fields: list[Field]) -> bytes:
    return write_message(fields)


def values(payload: bytes, names: Names) -> Mapping[str, Any]:
    return Reader(payload, MAX_DECODED_BYTES).values(names)


def preview(payload: bytes, limit: int) -> str:
    return braces.one_line(PreviewReader(payload, characters=limit, fields=limit + 2).read())


def to_text(payload: bytes) -> str:
    return braces.in_full(Field(None, FieldType.MSG, decode(payload)))


def search_text(payload: bytes) -> bytes:
    return braces.one_line(Reader(payload, MAX_DECODED_BYTES).read()).encode()
