"""Rendezvous carries only its own kind of message, so any other payload is put into one."""

from bus.codecs import CodecError, decode, detect, encode, rendezvous
from bus.fields import Field, FieldType
from bus.transports.base import RefusedError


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
