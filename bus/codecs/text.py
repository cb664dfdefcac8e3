"""UTF-8 text."""

from collections.abc import Mapping
from typing import Any

from bus.codecs.base import SNIFF_BYTES, CodecError, Names, head, misfit, utf8_text
from bus.fields import NAMELESS, Field, FieldType

_CONTROLS = bytes(code for code in (*range(0x20), 0x7F) if code not in b"\t\n\r")


def sniff(payload: bytes) -> bool:
    start = head(payload, SNIFF_BYTES // 4)
    try:
        start.decode()
    except UnicodeDecodeError:
        return False
    # Some control characters are allowed: FIX and HL7 separate their fields with them, and logs have colours.
    controls = len(start) - len(start.translate(None, _CONTROLS))
    return 0 not in start and controls * 3 <= len(start)


def check(payload: bytes) -> None:
    if not payload.isascii():
        utf8_text(payload)


def decode(payload: bytes) -> list[Field]:
    return [Field(None, FieldType.STRING, utf8_text(payload))]


def encode(fields: list[Field]) -> bytes:
    match fields:
        case []:
            return b""
        case [Field(value=str(text))]:
            try:
                return text.encode()
            except UnicodeEncodeError as error:
                raise misfit(fields[0], "text", error.reason) from None
    raise CodecError("a text payload is one STRING field; choose a format with fields, such as json")


def values(payload: bytes, names: Names) -> Mapping[str, Any]:
    return {NAMELESS: utf8_text(payload)} if names is None or NAMELESS in names else {}


def preview(payload: bytes, limit: int) -> str:
    return utf8_text(head(payload, limit))


def to_text(payload: bytes) -> str:
    return utf8_text(payload)


def search_text(payload: bytes) -> bytes:
    check(payload)
    return payload
