"""JSON with markers outside quotes, such as {"qty": ${qty}}. It is read as JSON with a flagged string for each."""

import json
import re

from bus.codecs import CodecError, decode
from bus.fields import Field, FieldType

# A noncharacter, which Unicode keeps for a program's own use.
_FLAG = "\ufdd0"
_INSIDE_STRING = r'(?:[^"\\]|\\.)*+'
# With the rest of its number, as in -${whole}.5
_BARE = r"(?<![-+.\w])[-+.\w]*+(?:\$\{[^{}$]*+\}[-+.\w]*+)++"
_STRING_OR_BARE = re.compile(f'"{_INSIDE_STRING}"?|({_BARE})', re.DOTALL)
_STRING = re.compile(f'"{_INSIDE_STRING}"?', re.DOTALL)
is_bare = re.compile(_BARE).fullmatch


def quoted(payload: bytes) -> bytes:
    def quote(match: re.Match[str]) -> str:
        return json.dumps(_FLAG + match[1], ensure_ascii=False) if match[1] else match[0]

    if b"${" not in payload:
        return payload
    return _STRING_OR_BARE.sub(quote, payload.decode(errors="surrogateescape")).encode(
        errors="surrogateescape"
    )


def unquoted(payload: bytes) -> bytes:
    def unquote(match: re.Match[str]) -> str:
        return str(json.loads(match[0], strict=False)[1:]) if match[0].startswith(f'"{_FLAG}') else match[0]

    if _FLAG.encode() not in payload:
        return payload
    return _STRING.sub(unquote, payload.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def marked_fields(payload: bytes) -> list[Field] | None:
    """None unless it is a JSON object or array with such markers."""
    if not payload.lstrip().startswith((b"{", b"[")) or (text := quoted(payload)) == payload:
        return None
    try:
        return decode(text, "json").fields
    except CodecError:
        return None


def flagged(marker: str) -> str:
    return _FLAG + marker


def bare_marker(field: Field) -> str | None:
    is_flagged = field.type is FieldType.STRING and field.value.startswith(_FLAG)
    return field.value[1:] if is_flagged else None


def as_shown(field: Field) -> tuple[FieldType, str] | None:
    """The type and the text under which a person sees it, if it is such a marker."""
    return (FieldType.I64, marker) if (marker := bare_marker(field)) else None
