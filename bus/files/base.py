"""What the formats share."""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from bus.codecs import CodecError
from bus.codecs.sparkplug.births import read_declarations
from bus.errors import BusboardError
from bus.limits import MAX_MESSAGE_BYTES
from bus.message import Message, Origin
from bus.text.encodings import TextError
from bus.text.sizes import size_text
from bus.times import format_time, parse_time, to_datetime

# For each sentence on what a conversion loses, the number of messages that it holds for.
Losses = Counter[str]

DETAILS = ("key", "key_base64", "origin", "produced", "null", "birth")

_decode_origin = msgspec.json.Decoder(
    dict[str, Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | str]
).decode
_FROM_URL_ALPHABET = str.maketrans("-_", "+/", " \t\r\n=")


class MessageFileError(BusboardError):
    """A message file cannot be read or written. The text names the file, the place and the fix."""


def mistake(name: str, line: int, error: BusboardError) -> MessageFileError:
    """`line` is for an error that does not know its own."""
    return MessageFileError(f"{name}, line {error.line if isinstance(error, TextError) else line}: {error}")


def too_large(what: str) -> MessageFileError:
    return MessageFileError(
        f"{what} the limit of {size_text(MAX_MESSAGE_BYTES)}; shorten it or raise BUSBOARD_MAX_MESSAGE_BYTES"
    )


def within_limit(payload: bytes) -> bytes:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise too_large(f"the payload has {len(payload):,} bytes, past")
    return payload


def instead_of(unknown: str, known: Iterable[str]) -> str:
    """The fix for a name that is not known."""
    likely = get_close_matches(unknown[:60], known, n=1)
    return f'did you mean "{likely[0]}"?' if likely else f"use only {', '.join(known)}"


def read_time(text: str | None) -> int:
    return in_range(parse_time(text), repr(text)) if text else 0


def in_range(time_us: int, shown: str) -> int:
    try:
        to_datetime(time_us)
    except OverflowError:
        raise MessageFileError(
            f"the time {shown} is outside the years 1 to 9999 in UTC; correct it"
        ) from None
    return time_us


def written_details(message: Message) -> dict[str, Any]:
    """Those of DETAILS that the message has, by their names in files."""
    details: dict[str, Any] = {}
    if message.key is not None:
        try:
            details["key"] = message.key.decode()
        except UnicodeDecodeError:
            details["key_base64"] = base64.b64encode(message.key).decode()
    if message.origin:
        details["origin"] = message.origin.named()
    if message.produced_us:
        details["produced"] = format_time(message.produced_us)
    if message.is_null:
        details["null"] = True
    if message.birth:
        details["birth"] = message.birth
    return details


def detail_texts(details: Mapping[str, Any]) -> dict[str, str]:
    """For the formats that hold only text."""
    return {
        name: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for name, value in details.items()
    }


def with_details(message: Message, texts: Mapping[str, str]) -> Message:
    """Undoes `detail_texts`. Other names are passed over."""
    if texts.keys().isdisjoint(DETAILS):
        return message
    key = texts["key"].encode() if "key" in texts else None
    if "key_base64" in texts:
        if key is not None:
            raise MessageFileError('"key" and "key_base64" are both given; remove one of them')
        key = _from_base64(texts["key_base64"], "key_base64", "key")
    null = texts.get("null", "false").strip().lower()
    if null not in ("true", "false"):
        raise MessageFileError(f'"null" is {texts["null"][:60]!r}; write true or false')
    if null == "true" and message.payload:
        raise MessageFileError('"null" is true, but there is a payload; remove one of them')
    try:
        read_declarations(birth := texts.get("birth", ""))
    except CodecError as error:
        raise MessageFileError(f'"birth" is {birth[:60]!r}: {error}') from None
    return replace(
        message,
        birth=birth,
        key=key and within_limit(key),
        origin=_read_origin(texts["origin"]) if "origin" in texts else None,
        produced_us=read_time(texts.get("produced")),
        is_null=null == "true",
    )


def _read_origin(text: str) -> Origin:
    with suppress(msgspec.DecodeError):
        match _decode_origin(text):
            case {"partition": int(source), "offset": int(position), **rest} if not rest:
                return Origin(source, position)
            case {"stream": str(stream), "sequence": int(position), **rest} if not rest:
                return Origin(stream, position)
    raise MessageFileError(
        f'"origin" is {text[:60]!r}; '
        'write it like {"partition": 3, "offset": 42} or {"stream": "ORDERS", "sequence": 42}'
    )


def read_payload(text: str | None, encoded: str | None) -> bytes:
    if encoded is None:
        return within_limit((text or "").encode())
    payload = _from_base64(encoded, "base64", "text")
    if text is not None and text.encode() != payload:
        raise MessageFileError('"text" and "base64" give different payloads; remove one of them')
    return within_limit(payload)


def _from_base64(encoded: str, name: str, plain_name: str) -> bytes:
    digits = encoded.translate(_FROM_URL_ALPHABET)
    try:
        if "=" in encoded.rstrip("= \t\r\n"):
            raise ValueError("padding in the middle")
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise MessageFileError(
            f'"{name}" is {encoded[:60]!r}, which is not Base64; correct it, or put plain text under "{plain_name}"'
        ) from None
