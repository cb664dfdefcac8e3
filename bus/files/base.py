"""What the formats share."""

import base64
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

from bus.errors import BusboardError
from bus.limits import MAX_MESSAGE_BYTES, size_text
from bus.times import parse_time, to_datetime

# For each sentence on what a conversion loses, the number of messages that it holds for.
Losses = Counter[str]

_FROM_URL_ALPHABET = str.maketrans("-_", "+/", " \t\r\n=")


class MessageFileError(BusboardError):
    """A message file cannot be read or written. The text names the file, the place and the fix."""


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


def read_payload(text: str | None, encoded: str | None) -> bytes:
    if encoded is None:
        return within_limit((text or "").encode())
    payload = _from_base64(encoded)
    if text is not None and text.encode() != payload:
        raise MessageFileError('"text" and "base64" give different payloads; remove one of them')
    return within_limit(payload)


def _from_base64(encoded: str) -> bytes:
    digits = encoded.translate(_FROM_URL_ALPHABET)
    try:
        if "=" in encoded.rstrip("= \t\r\n"):
            raise ValueError("padding in the middle")
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise MessageFileError(
            f'"base64" is {encoded[:60]!r}, which is not Base64; correct it, or put plain text under "text"'
        ) from None
