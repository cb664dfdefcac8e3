"""Rendezvous carries only its own kind of message, so any other payload is put into one."""

from functools import cache

from bus.codecs import CodecError, decode, detect, encode, rendezvous
from bus.codecs.rendezvous.layout import read_size
from bus.fields import Field, FieldType
from bus.transports.base import RefusedError
from bus.transports.rendezvous.envelopes import text_field, write_fields


def as_body(payload: bytes) -> bytes:
    """A JSON object becomes typed fields, and anything else the one field DATA."""
    if rendezvous.sniff(payload):
        return payload
    try:
        if payload.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and detect(payload) == "json":
            return encode(decode(payload, "json").fields, "rendezvous")
        return encode([_data_field(payload)], "rendezvous")
    except CodecError as error:
        raise RefusedError(str(error)) from None


def _data_field(payload: bytes) -> Field:
    try:
        if b"\0" not in payload:
            return Field("DATA", FieldType.STRING, payload.decode())
    except UnicodeDecodeError:
        pass
    return Field("DATA", FieldType.OPAQUE, payload)


def append_text(payload: bytes, name: str, text: str) -> bytes:
    body = as_body(payload)[4:] + write_fields(text_field(name, text))[8:]
    return (len(body) + 4).to_bytes(4) + body


@cache
def _text_field_start(name: str) -> bytes:
    return bytes([len(name) + 1]) + name.encode() + b"\0\x08"


def split_text(payload: bytes, name: str) -> tuple[bytes, bytes] | None:
    """Searches from the end, so that the other fields are not read."""
    head = _text_field_start(name)
    if not payload.endswith(b"\0") or (start := payload.rfind(head)) < 0 or not rendezvous.sniff(payload):
        return None
    try:
        text_at = read_size(payload, start + len(head))[1]
    except IndexError:
        return None
    return start.to_bytes(4) + payload[4:start], payload[text_at:-1]
