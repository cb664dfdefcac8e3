"""XML: elements are fields, attributes are fields named @name, and text beside either is #text."""

import re
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Mapping
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from bus.codecs.base import MISFIT_ERRORS, CodecError, Names, misfit, too_deep
from bus.codecs.json import scalar_text
from bus.fields import (
    ARRAY_TYPES,
    CONTAINER_TYPES,
    AsSent,
    Field,
    FieldType,
    children,
    gather,
    number_field,
    plain_value,
)
from bus.limits import MAX_NESTING
from bus.text.encodings import TextError
from bus.text.xml import Doctype, MalformedError, XmlReader

TEXT = "#text"
ATTRIBUTE = "@"

_SPACE = " \t\r\n"
_START = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]{0,4096}<[?!A-Za-z_\x80-\xff]|\xff\xfe<\x00|\xfe\xff\x00<")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]{0,100}?encoding\s*=\s*["']([-\w.]{1,40})""")
_NUMBER = re.compile(r"[-+]?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|INF)|NaN")
# Numbers to XML Schema, but more likely a part's code or a telephone number.
_CODE = re.compile(r"[0-9]{2,}[eE][0-9]+|[0-9][eE][0-9]{3,}|\+[0-9]{7,}")
_NAME = re.compile(r"(?![-.0-9])[-.:\w\u00b7-\U000effff]+")
_REFERENCE = re.compile(r"&#(?:([0-9]{1,7})|x([0-9a-fA-F]{1,6}));")
_LINE_BREAK = re.compile(r"[\r\n][ \t\r\n]*")


class _Builder:
    def __init__(self) -> None:
        self.levels: list[list[Field]] = [[]]
        self.text: list[str] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self.levels) > MAX_NESTING:
            raise too_deep(f"element <{name}>")
        self._keep_text()
        self.levels.append([_typed(ATTRIBUTE + key, value) for key, value in attributes.items()])

    def end(self, name: str) -> None:
        if self.levels[-1]:
            self._keep_text()
            element = Field(name, FieldType.MSG, self.levels[-1])
        else:
            element = _typed(name, "".join(self.text))
            self.text.clear()
        self.levels.pop()
        self.levels[-1].append(element)

    def _keep_text(self) -> None:
        text = "".join(self.text)
        self.text.clear()
        if text.strip(_SPACE):
            self.levels[-1].append(_typed(TEXT, text))


def _typed(name: str, text: str) -> Field:
    """XML has no types, but `order.qty > 5` should work. Codes such as 007 and 12E4 stay text."""
    word = text.strip(_SPACE)
    if _NUMBER.fullmatch(word) and not _CODE.fullmatch(word):
        field = number_field(name, word)
        if word[0] == "+" and type(field.value) is int:
            field.sent = AsSent("xml", value=word.encode())
        return field
    if word in ("true", "false"):
        return Field(name, FieldType.BOOL, word == "true")
    return Field(name, FieldType.STRING, text)


def spelling(field: Field) -> str:
    """The text of a value, with the plus that an integer was sent with."""
    text = scalar_text(field)
    return f"+{text}" if field.sent == AsSent("xml", value=f"+{text}".encode(errors="replace")) else text


def _encoding(payload: bytes) -> str:
    """As the payload declares it. Unlike a file's it is never guessed, since nobody is there to check."""
    if payload.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "utf-16"
    declared = _DECLARED_ENCODING.match(payload)
    name = declared[1].decode().lower() if declared else "utf-8"
    # .NET declares UTF-16 in strings that it then sends as UTF-8; real UTF-16 would not match the pattern.
    if name.startswith("utf"):
        return "utf-8-sig"
    if not re.fullmatch(r"(iso|windows|cp|latin|us-ascii|ascii|shift|euc|gb|big5|koi8).*", name):
        raise CodecError(f"line 1: the encoding {name!r} is not known")
    return name


def _source(payload: bytes, size: int | None = None) -> str:
    encoding = _encoding(payload)
    try:
        return payload[:size].decode(encoding, "strict" if size is None else "replace")
    except UnicodeDecodeError as error:
        raise CodecError(f"offset {error.start}: the bytes are not valid {error.encoding}") from None
    except LookupError:
        raise CodecError(f"line 1: the encoding {encoding!r} is not known") from None


def sniff(payload: bytes) -> bool:
    return _START.match(payload) is not None and payload[-4096:].rstrip(b" \t\r\n\0")[-1:] in (b">", b"")


def check(payload: bytes) -> None:
    decode(payload)


def decode(payload: bytes) -> list[Field]:
    source = _source(payload)
    builder = _Builder()
    reader = XmlReader(builder.start, builder.end, builder.text.append, Doctype.NAMED_ONLY)
    try:
        reader.feed(source)
    except MalformedError as error:
        raise CodecError(f"line {error.line}, column {error.column}: {error.reason}") from None
    except (TextError, CodecError) as error:
        raise CodecError(
            f"line {error.line if isinstance(error, TextError) else reader.line}: {error}"
        ) from None
    return builder.levels[0]


def values(payload: bytes, names: Names) -> Mapping[str, Any]:
    return _plain(decode(payload))


def _plain(fields: list[Field]) -> dict[str, Any]:
    found = gather([(f.key, _plain(f.value) if f.type is FieldType.MSG else plain_value(f)) for f in fields])
    # People type order.id and Envelope.Body, so each name also goes without its @ or prefix, if free.
    for name, value in list(found.items()):
        if not name.startswith("@xmlns"):
            found.setdefault(name.removeprefix(ATTRIBUTE).rpartition(":")[2], value)
    return found


def encode(fields: list[Field]) -> bytes:
    if len(fields) != 1 or fields[0].type in ARRAY_TYPES:
        raise CodecError("an XML document has one root element; put the fields inside one MSG field")
    try:
        payload = _element(fields[0].key, fields[0], 1).encode()
    except UnicodeEncodeError as error:
        raise misfit(fields[0], "XML", error.reason) from None
    try:
        check(payload)
    except CodecError as error:
        raise CodecError(f"the fields give XML that is not well formed ({error}); change them") from None
    return payload


def _element(name: str, field: Field, depth: int) -> str:
    if depth > MAX_NESTING:
        raise too_deep(f"field {name!r}")
    _check_name(name)
    try:
        if field.type in ARRAY_TYPES:
            return "".join(
                _element(name, item, depth + (item.type in ARRAY_TYPES)) for item in children(field)
            )
        attributes, content = [], [] if field.type is FieldType.MSG else [_content(field)]
        for child in children(field):
            scalar = child.type not in CONTAINER_TYPES
            if scalar and child.key.startswith(ATTRIBUTE):
                attributes.append(f" {_check_name(child.key[1:])}={quoteattr(spelling(child))}")
            elif scalar and child.key == TEXT:
                content.append(_content(child))
            else:
                content.append(_element(child.key, child, depth + 1))
    except MISFIT_ERRORS as error:
        raise misfit(field, "XML", error) from None
    opening, inner = name + "".join(attributes), "".join(content)
    return f"<{opening}>{inner}</{name}>" if inner else f"<{opening}/>"


def _content(field: Field) -> str:
    return "" if field.type is FieldType.NULL else escape(spelling(field), {"\r": "&#13;"})


def _check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise CodecError(f"field {name!r}: XML does not allow this name; use letters, digits, _, - and .")
    return name


def preview(payload: bytes, limit: int) -> str:
    size = 32 * (limit + 2)
    line = _LINE_BREAK.sub(" ", _source(payload, size)).strip(_SPACE)
    return line if len(payload) <= size else line.ljust(limit + 1)


def to_text(payload: bytes) -> str:
    check(payload)
    return _source(payload)


def search_text(payload: bytes) -> bytes:
    return _REFERENCE.sub(_spell_out, _source(payload)).encode()


def _spell_out(match: re.Match[str]) -> str:
    code = int(match[1]) if match[1] else int(match[2], 16)
    return chr(code) if code <= sys.maxunicode and chr(code).isprintable() else match[0]
