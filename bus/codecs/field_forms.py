"""A field's value as the text that a person edits, and back."""

import math
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Any, NamedTuple

import msgspec

from bus.codecs import CodecError, xml
from bus.errors import BusboardError
from bus.fields import (
    FLOAT_TYPES,
    ITEM_TYPES,
    Field,
    FieldType,
    SpelledFloat,
    UserValue,
    children,
    field_text,
    integer_type,
)
from bus.times import parse_time, to_datetime

# The types whose children are edited as fields of their own.
BRANCH_TYPES = frozenset({FieldType.MSG, FieldType.LIST, FieldType.MSGARRAY})

# What a number is read as where the format declares no types. It is how the number was written, and binds no other.
PLAIN_NUMBERS = frozenset({FieldType.I64, FieldType.U64, FieldType.BIGINT, FieldType.F64})
ANY_NUMBER = "a number, such as 7 or 1.5"
_EXACT_IN_F64 = 2**53

_JSON_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]*)(?=[.eE])(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


class Form(NamedTuple):
    expected: str
    # What a new field starts with.
    initial: str
    read: Callable[[str], Any]


def _integer(low: int, high: int) -> Form:
    def read(text: str) -> int:
        if not low <= (number := int(text)) <= high:
            raise ValueError
        return number

    return Form(f"a whole number from {low} to {high}", "0", read)


def _double(text: str) -> float:
    number = float(text)
    if math.isinf(number) and "inf" not in text.lower():
        raise OverflowError
    return SpelledFloat(text.strip()) if _JSON_FRACTION.fullmatch(text.strip()) else number


def _single(text: str) -> float:
    return float(struct.unpack(">f", struct.pack(">f", _double(text)))[0])


def _time(text: str) -> int:
    to_datetime(time_us := parse_time(text))
    return time_us


def _user(text: str) -> UserValue:
    code, _, data = text.strip().removeprefix("type").partition(":")
    return UserValue(int(code), bytes.fromhex(data))


def _one_of(words: dict[str, Any]) -> Callable[[str], Any]:
    return lambda text: words[text.strip().lower()]


def _array(item: Form) -> Form:
    return Form(
        f"items between commas, each {item.expected}",
        "",
        lambda text: [item.read(each) for each in text.replace(",", " ").split()],
    )


_HEX = Form("pairs of hex digits, such as 0A FF", "", bytes.fromhex)
FORMS: dict[FieldType, Form] = {
    FieldType.STRING: Form("any text", "", str),
    FieldType.BOOL: Form("true or false", "false", _one_of({"true": True, "false": False})),
    FieldType.NULL: Form("null", "null", _one_of({"null": None, "": None})),
    **{FieldType(f"I{bits}"): _integer(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{FieldType(f"U{bits}"): _integer(0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    FieldType.BIGINT: Form("a whole number", "0", int),
    FieldType.F32: Form("a number within ±3.4e38, such as 1.5", "0.0", _single),
    FieldType.F64: Form("a number, such as 1.5 or 2e-3", "0.0", _double),
    FieldType.DATETIME: Form(
        "a time with its zone, such as 2026-03-08T15:04:05.250Z", "1970-01-01T00:00:00Z", _time
    ),
    FieldType.OPAQUE: _HEX,
    FieldType.ENCRYPTED: _HEX,
    FieldType.USER: Form("a type code and hex digits, such as type 128: 0A FF", "type 128:", _user),
    FieldType.XML: Form("a well-formed XML document", "<root/>", str),
    FieldType.SUBJECT: Form("a subject, such as orders.new", "", str),
    FieldType.IPADDR32: Form(
        "an IPv4 address, such as 192.0.2.1", "0.0.0.0", lambda text: str(IPv4Address(text.strip()))
    ),
    FieldType.IPPORT16: _integer(0, 65535),
    FieldType.STRINGARRAY: Form(
        'strings as a JSON array, such as ["a", "b"]', "[]", msgspec.json.Decoder(list[str]).decode
    ),
}
FORMS |= {
    array: _array(FORMS[item]) for array, item in ITEM_TYPES.items() if item in FORMS and array not in FORMS
}


def value_text(field: Field) -> str:
    """For a branch, its count."""
    if field.type is FieldType.STRINGARRAY:
        return msgspec.json.format(msgspec.json.encode(field.value), indent=0).decode()
    if field.type in ITEM_TYPES and field.type not in BRANCH_TYPES:
        return ", ".join(map(field_text, children(field)))
    return field_text(field)


def read_value(label: str, kind: FieldType, text: str, *, finite: bool = False) -> Any:
    if kind in BRANCH_TYPES:
        return []
    form, reason = FORMS[kind], ""
    try:
        value = form.read(text)
        if kind is FieldType.XML:
            xml.check(text.encode())
        if not (finite and kind in FLOAT_TYPES and not math.isfinite(value)):
            return value
    except CodecError as error:
        reason = f" ({error})"
    except (ValueError, KeyError, OverflowError, BusboardError, msgspec.DecodeError):
        pass
    raise BusboardError(f"field {label}: {text[:60]!r} does not fit {kind}{reason}; write {form.expected}")


def takes_any_number(kind: FieldType, format: str) -> bool:
    return kind in PLAIN_NUMBERS and not format.endswith("rendezvous")


def read_field(label: str, kind: FieldType, text: str, format: str) -> tuple[FieldType, Any]:
    """The type and the value of a field in a payload of this format."""
    finite = format.endswith("json")
    if not takes_any_number(kind, format):
        return kind, read_value(label, kind, text, finite=finite)
    with suppress(ValueError):
        if abs(whole := int(text)) > _EXACT_IN_F64 or kind is not FieldType.F64:
            return integer_type(whole), whole
    try:
        return FieldType.F64, read_value(label, FieldType.F64, text, finite=finite)
    except BusboardError:
        raise BusboardError(f"field {label}: {text[:60]!r} does not fit; write {ANY_NUMBER}") from None
