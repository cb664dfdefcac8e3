"""JSON. msgspec judges what is valid and feeds filters; the standard parser keeps spelling and repeats.

What msgspec refuses gets a second, slower reading by bus.codecs.near_json.
"""

import base64
import json
import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypedDict

import msgspec

from bus.codecs import near_json, text
from bus.codecs.base import (
    MISFIT_ERRORS,
    SNIFF_BYTES,
    CodecError,
    Names,
    head,
    misfit,
    sole_value,
    too_deep,
)
from bus.fields import (
    ARRAY_TYPES,
    BYTES_TYPES,
    NAMELESS,
    NUMBER_TYPES,
    Field,
    FieldType,
    SpelledFloat,
    children,
    field_text,
    gather,
    number_field,
    plain_value,
    plain_values,
)
from bus.limits import MAX_NESTING

_parse = msgspec.json.Decoder().decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_serialize = msgspec.json.Encoder().encode

_SPACE = b" \t\r\n"
_BACKSLASH = ord("\\")  # `in` finds a number much faster than a byte string
_START = re.compile(rb'(?:\xef\xbb\xbf)?[ \t\r\n]{0,4096}([-{\["0-9tfn])')
_UTF16_START = re.compile(rb"\xff\xfe[{\[]\0|\xfe\xff\0[{\[]")
_CLOSING = {b"{": b"}", b"[": b"]", b'"': b'"'}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_BARE_WORDS = ("NaN", "Infinity", "-Infinity")
_TO_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(code for code in range(256) if code not in b'"[]{}')
_ERROR_OFFSET = re.compile(r" \(byte (\d+)\)")
_ESCAPE = re.compile(rb"\\(?:u[dD][89abAB]\w\w\\u\w{4}|u\w{4}|[\\/])")
_LINE_BREAK = re.compile(rb"[\t\r\n][ \t\r\n]*")


def sniff(payload: bytes) -> bool:
    start = _START.match(payload)
    if start is None or len(payload) <= SNIFF_BYTES:
        return (start or _UTF16_START.match(payload)) is not None
    # A large payload may never be checked: its start must be sound, and its end must match.
    if payload[-SNIFF_BYTES:].rstrip(near_json.PADDING)[-1:] not in (_CLOSING.get(start[1]), b""):
        return False
    beginning = payload[start.start(1) : start.start(1) + SNIFF_BYTES]
    try:
        _skim(beginning)
    except msgspec.DecodeError as error:
        # Cutting a number or an escape in two makes a mistake of its own.
        found = _ERROR_OFFSET.search(str(error))
        return found is None or int(found[1]) > SNIFF_BYTES - 16 or _begins_nearly_sound(beginning)
    except RecursionError:
        return False
    return True


def _begins_nearly_sound(beginning: bytes) -> bool:
    source = _source(beginning)
    try:
        near_json.read(source)
    except CodecError as error:
        return isinstance(error, near_json.MisplacedError) and error.position > len(source) - 16
    return True


def _source(payload: bytes) -> str:
    return near_json.unpadded(payload).decode(errors="replace")


def check(payload: bytes) -> None:
    _unless_strict(payload)


def _unless_strict(payload: bytes) -> Field | None:
    """The value of what is nearly JSON, or None for JSON. What is neither gets the strict reading's error."""
    try:
        check_strict(payload)
    except CodecError as error:
        source = _source(payload)
        with suppress(CodecError):
            if source.lstrip().startswith(("{", "[")):
                return near_json.read(source)
            # A digit and three or seven NULs are more likely a binary integer.
            if len(source) > 1 or len(payload) not in (4, 8):
                check_strict(source.encode())
                return _to_field(None, _EXACT_PARSER.decode(source))
        raise error from None
    return None


def why_not_strict(payload: bytes) -> str | None:
    try:
        check_strict(payload)
    except CodecError as error:
        return str(error)
    return None


def check_strict(payload: bytes) -> None:
    """For what a person types, where a slip should be pointed out."""
    text.check(payload)
    _check_nesting(payload)
    body = payload.removeprefix(BOM_UTF8)
    try:
        _skim(body)
    except msgspec.DecodeError as error:
        found = _ERROR_OFFSET.search(str(error))
        offset = int(found[1]) + len(payload) - len(body) if found else len(payload)
        reason = _ERROR_OFFSET.sub("", str(error)).removeprefix("JSON is malformed: ").lower()
        line = payload.count(b"\n", 0, offset) + 1
        raise CodecError(f"line {line}, offset {offset}: {reason}") from None
    except RecursionError:
        raise too_deep("offset 0") from None


def _check_nesting(payload: bytes) -> None:
    """Works on whole byte strings at a time, since a loop over the characters would be 100 times slower."""
    if payload.count(b"{") + payload.count(b"[") <= MAX_NESTING:
        return
    marks = payload.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_TO_SQUARE, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")  # peels off the innermost level
    if b"[]" in brackets:
        raise too_deep("the document")


def _to_field(name: str | None, value: Any) -> Field:
    if isinstance(value, Field):
        value.name = name
        return value
    if isinstance(value, str):
        return Field(name, FieldType.STRING, value)
    if isinstance(value, list):
        return Field(name, FieldType.LIST, [_to_field(None, item) for item in value])
    return Field(name, FieldType.NULL if value is None else FieldType.BOOL, value)


_EXACT_PARSER = json.JSONDecoder(
    object_pairs_hook=lambda pairs: Field(None, FieldType.MSG, [_to_field(*pair) for pair in pairs]),
    parse_int=lambda spelling: number_field(None, spelling),
    parse_float=lambda spelling: Field(None, FieldType.F64, SpelledFloat(spelling)),
)


def decode(payload: bytes) -> list[Field]:
    root = _unless_strict(payload) or _to_field(None, _EXACT_PARSER.decode(payload.decode("utf-8-sig")))
    return root.value if root.type is FieldType.MSG else [root]


def values(payload: bytes, names: Names) -> Mapping[str, Any]:
    # An escape could hide a second spelling of a name.
    if names is not None and _BACKSLASH not in payload:
        try:
            parse_scalars, quoted_names = _scalar_parser(names)
            found = parse_scalars(payload)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return _all_values(payload)
        for quoted in quoted_names:
            if payload.count(quoted) > 1:
                return _all_values(payload)
        return found
    return _all_values(payload)


@lru_cache(maxsize=256)
def _scalar_parser(names: frozenset[str]) -> tuple[Callable[[bytes], dict[str, Any]], list[bytes]]:
    """A parser that builds only these fields of an object, and fails if one is an object or an array."""
    if any("\ufffd" in name for name in names):
        raise ValueError("it may stand for bytes that only the second reading replaces")
    make_type: Any = TypedDict
    wanted = make_type("Wanted", dict.fromkeys(names, int | float | str | bool | None), total=False)
    return msgspec.json.Decoder(wanted).decode, [_serialize(name) for name in names]


def _all_values(payload: bytes) -> dict[str, Any]:
    try:
        root = _parse(payload)
    except (ValueError, RecursionError, msgspec.DecodeError):
        if payload[:1] == b"{" and len(body := payload.rstrip(near_json.PADDING)) < len(payload):
            return _all_values(body)
        # Damaged, nearly JSON, or sound with a byte-order mark or a number beyond a float's range.
        return plain_values(decode(payload))
    found = root if type(root) is dict else {NAMELESS: root}
    _check_nesting(payload)
    # msgspec keeps only the last of a repeated name, and each name that it drops takes a colon with it.
    colons = payload.count(b":")
    if colons != len(found) or found is not root:
        if _BACKSLASH in payload:
            colons += payload.count(b"\\u003a") + payload.count(b"\\u003A")
        if colons != _serialize(root).count(b":"):
            return plain_values(decode(payload))
    return found


def encode(fields: list[Field]) -> bytes:
    return write(fields, repeats_as_lists=False)


def write(fields: list[Field], *, repeats_as_lists: bool) -> bytes:
    """With `repeats_as_lists` it is for any program to read, so a NaN that came bare is quoted too."""
    root = sole_value(fields) or Field(None, FieldType.MSG, fields)
    return _write_value(root, 1, repeats_as_lists)


def _write_value(field: Field, depth: int, repeats_as_lists: bool) -> bytes:
    try:
        if field.type is not FieldType.MSG and field.type not in ARRAY_TYPES:
            return _write_scalar(field, is_strict=repeats_as_lists)
        # Rendezvous arrays and XML's root are a level here but not there, so the limit is only a guard.
        if depth > 2 * MAX_NESTING + 1:
            raise too_deep(f"field {field.key!r}")
        pairs = [(child.key, _write_value(child, depth + 1, repeats_as_lists)) for child in children(field)]
        if field.type is not FieldType.MSG:
            return _array([item for _, item in pairs])
        if repeats_as_lists:
            pairs = [
                (key, _array(one) if isinstance(one, list) else one) for key, one in gather(pairs).items()
            ]
        return b"{" + b",".join([_serialize(key) + b":" + value for key, value in pairs]) + b"}"
    except MISFIT_ERRORS as error:
        raise misfit(field, "JSON", error) from None


def _array(items: list[bytes]) -> bytes:
    return b"[" + b",".join(items) + b"]"


def _write_scalar(field: Field, *, is_strict: bool) -> bytes:
    kind, value = field.type, field.value
    if kind in NUMBER_TYPES and isinstance(value, SpelledFloat):
        if _NUMBER.fullmatch(value.text) or (value.text in _BARE_WORDS and not is_strict):
            return value.text.encode()
        field = Field(field.name, kind, value := float(value))
    if kind in NUMBER_TYPES and (type(value) is int or math.isfinite(value)):
        return field_text(field).encode()
    if kind in (FieldType.BOOL, FieldType.NULL, FieldType.IPPORT16):
        return _serialize(value)
    return _serialize(scalar_text(field))


def scalar_text(field: Field) -> str:
    """A value as the text formats write it."""
    return base64.b64encode(plain_value(field)).decode() if field.type in BYTES_TYPES else field_text(field)


def compact(payload: bytes) -> bytes:
    """A checked payload on one line, with its numbers and names as they were. It is strict JSON."""
    if why_not_strict(payload):
        return write(decode(payload), repeats_as_lists=True)
    return msgspec.json.format(payload.removeprefix(BOM_UTF8), indent=-1)


def _unescape(source: bytes) -> bytes:
    """Spells out the characters that the sender escaped needlessly, such as \\u00fc and \\/."""
    return _ESCAPE.sub(_spell_out, source) if _BACKSLASH in source else source


def _spell_out(match: re.Match[bytes]) -> bytes:
    try:
        character: str = _parse(b'"' + match[0] + b'"')
    except msgspec.DecodeError:
        return match[0]
    return character.encode() if character.isprintable() and character not in '"\\' else match[0]


def preview(payload: bytes, limit: int) -> str:
    # Indentation and escapes shrink, so read on well past the limit.
    start = head(payload, 8 * limit)
    # A string cannot hold a raw line break or tab, so each is layout.
    line = _unescape(_LINE_BREAK.sub(b" ", near_json.unpadded(start)).strip(_SPACE)).decode(errors="replace")
    return line if len(start) == len(payload) else line.ljust(limit + 1)


def to_text(payload: bytes) -> str:
    if _unless_strict(payload):
        return _source(payload)
    return _unescape(msgspec.json.format(payload.removeprefix(BOM_UTF8), indent=2)).decode()


def search_text(payload: bytes) -> bytes:
    # Damaged JSON in ASCII is text, which is searched as it is too, so the check is not worth its time there.
    if payload.isascii() and _BACKSLASH not in payload:
        return payload
    return _unescape(_source(payload).encode() if _unless_strict(payload) else payload)
