"""The {name=value} text form of the binary formats."""

import re
from collections.abc import Iterable, Iterator

from bus.fields import (
    ARRAY_TYPES,
    BYTES_TYPES,
    CONTAINER_TYPES,
    Field,
    FieldType,
    children,
    field_text,
    hex_text,
)

_QUOTED = frozenset({FieldType.STRING, FieldType.SUBJECT, FieldType.XML})
# The types that a reader can tell from the value alone.
_EVIDENT = frozenset({FieldType.STRING, FieldType.BOOL, FieldType.NULL, FieldType.MSG, FieldType.LIST})

# Control characters, line separators, and the marks that would reorder the text around them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff]")
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_BARE_NAME = re.compile(r'[^\s="{}\[\]()\\]+')
_PRINTABLE = re.compile(rb"[ -~]+\x00*")


def visible(text: str) -> str:
    return _INVISIBLE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _SHORT_ESCAPES.get(match[0]) or (f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}")


def _quote(text: str) -> str:
    return '"' + visible(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _bytes_text(field: Field) -> str:
    # Rendezvous programs often send text, padded with NULs, as opaque bytes.
    if field.type is FieldType.OPAQUE and _PRINTABLE.fullmatch(field.value):
        return f"<{_quote(field.value.decode())}>"
    return f"<{field_text(field)}>"


def one_line(fields: Iterable[Field]) -> str:
    """Names and values only. Strings stay as they are, so that a search finds what they hold."""
    return "{" + " ".join([f"{f.name}={short_value(f)}" if f.name else short_value(f) for f in fields]) + "}"


def short_value(field: Field) -> str:
    kind = field.type
    if kind in _QUOTED:
        return f'"{field.value}"'
    if kind in ARRAY_TYPES:
        return "[" + " ".join([short_value(item) for item in children(field)]) + "]"
    if kind in CONTAINER_TYPES:
        return one_line(field.value)
    return _bytes_text(field) if kind in BYTES_TYPES else field_text(field)


def in_full(field: Field) -> str:
    """One field a line, with types, ids and any bytes that the value does not account for."""
    return "\n".join(_lines(field, ""))


def _lines(field: Field, indent: str) -> Iterator[str]:
    start = indent + _label(field.name)
    nested = field.type in (FieldType.MSG, FieldType.MSGARRAY, FieldType.LIST)
    if not (nested and field.value):
        yield start + _exact_value(field) + _remarks(field)
        return
    opening, closing = "{}" if field.type is FieldType.MSG else "[]"
    yield start + opening
    for child in children(field):
        yield from _lines(child, indent + "  ")
    yield indent + closing + _remarks(field)


def _label(name: str | None) -> str:
    if name is None:
        return ""
    return f"{name}=" if _BARE_NAME.fullmatch(name) and name.isprintable() else f"{_quote(name)}="


def _exact_value(field: Field) -> str:
    if field.type is FieldType.STRINGARRAY:
        return "[" + " ".join(map(_quote, field.value)) + "]"
    return _quote(field.value) if field.type in _QUOTED else short_value(field)


def _remarks(field: Field) -> str:
    remarks = [] if field.type in _EVIDENT else [field.type.value]
    if field.id:
        remarks.append(f"id {field.id}")
    if field.sent and field.sent.name:
        remarks.append(f"name sent as {hex_text(field.sent.name)}")
    # An XML field's own bytes are only its compressed form.
    if field.sent and field.sent.value and field.type is not FieldType.XML:
        remarks.append(f"sent as {hex_text(field.sent.value)}")
    return f" ({', '.join(remarks)})" if remarks else ""
