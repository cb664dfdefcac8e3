"""Rendezvous fields as <field> elements."""

import math
import re
from typing import Any
from xml.etree.ElementTree import Element

from bus.codecs.base import MISFIT_ERRORS, too_deep
from bus.codecs.rendezvous.layout import FORMAT, LONG, MEDIUM, SHORT, read_name, write_name
from bus.codecs.rendezvous.scalars import CODES, inflated_size, write_scalar
from bus.fields import (
    BYTES_TYPES,
    FLOAT_TYPES,
    INTEGER_TYPES,
    ITEM_TYPES,
    AsSent,
    Field,
    FieldType,
    UserValue,
    children,
    field_text,
    hex_text,
)
from bus.files.base import instead_of
from bus.files.xml.markup import ElementError, attributes_of, children_of, new_element, text_of
from bus.limits import MAX_NESTING
from bus.times import TimeError, parse_time

_TYPES = {kind.value: kind for kind in (*CODES, FieldType.USER)}
_ATTRIBUTES = ("name", "type", "id", "code", "sent-name", "sent-size", "sent-value")
_SIZE_NAMES = {SHORT: "short", MEDIUM: "medium", LONG: "long"}
_SIZE_FORMS = {name: form for form, name in _SIZE_NAMES.items()}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_DISTANT_TIME = re.compile(r"(-?\d{1,19}) µs from 1970")

_EXPECTED = {
    **{
        FieldType(f"I{bits}"): f"a whole number from {-(2 ** (bits - 1))} to {2 ** (bits - 1) - 1}"
        for bits in (8, 16, 32, 64)
    },
    **{FieldType(f"U{bits}"): f"a whole number from 0 to {2**bits - 1}" for bits in (8, 16, 32, 64)},
    **dict.fromkeys(FLOAT_TYPES, "a number within its range, such as 1.5, 2e-3, NaN or Infinity"),
    **dict.fromkeys(BYTES_TYPES, "hex pairs, such as 4F 4B"),
    FieldType.USER: 'hex pairs, and a code from 128 to 255, as in code="128"',
    FieldType.BOOL: "true or false",
    FieldType.DATETIME: "a time with its zone, such as 2026-03-08T15:04:05Z",
    FieldType.IPADDR32: "an address such as 10.0.0.1",
    FieldType.IPPORT16: "a port from 0 to 65535",
    FieldType.SUBJECT: "a subject such as orders.new",
}


def add_fields(parent: Element, fields: list[Field]) -> Element:
    parent.extend([_element(field) for field in fields])
    return parent


def _element(field: Field) -> Element:
    kind = field.type
    attributes = {"type": kind.value} if field.name is None else {"name": field.name, "type": kind.value}
    if field.id:
        attributes["id"] = str(field.id)
    if kind is FieldType.USER:
        attributes["code"] = str(field.value.code)
    if sent := field.sent:
        if sent.name is not None:
            attributes["sent-name"] = sent.name.hex().upper()
        if sent.size_form is not None:
            attributes["sent-size"] = _SIZE_NAMES[sent.size_form]
        if sent.value is not None:
            attributes["sent-value"] = sent.value.hex().upper()
    element = new_element("field", attributes, _text(field))
    if kind is FieldType.MSG:
        add_fields(element, field.value)
    elif kind is FieldType.MSGARRAY:
        element.extend([add_fields(Element("item"), item) for item in field.value])
    elif kind is FieldType.STRINGARRAY:
        element.extend([new_element("item", {}, item) for item in field.value])
    return element


def _text(field: Field) -> str:
    if field.type in (FieldType.MSG, FieldType.MSGARRAY, FieldType.STRINGARRAY):
        return ""
    if field.type in ITEM_TYPES:
        return " ".join(map(field_text, children(field)))
    return hex_text(field.value.data) if field.type is FieldType.USER else field_text(field)


def read_fields(parent: Element, depth: int = 1) -> list[Field]:
    if depth > MAX_NESTING:
        raise ElementError(parent, str(too_deep(f"<{parent.tag}>")))
    return [_field(element, depth) for element in children_of(parent, "field")]


def _field(element: Element, depth: int) -> Field:
    attributes = attributes_of(element, _ATTRIBUTES)
    name, spelling = attributes.get("name"), attributes.get("type", "STRING").strip().upper()
    try:
        if spelling not in _TYPES:
            raise ValueError(f"there is no type {spelling[:60]!r}; {instead_of(spelling, _TYPES)}")
        if not (field_id := attributes.get("id", "0").strip()).isdecimal():
            raise ValueError(f"its id is {field_id[:60]!r}; write a number from 1 to 65535")
        kind = _TYPES[spelling]
        field = Field(name, kind, _value(element, kind, depth), int(field_id))
        field.sent = _as_sent(attributes, field)
        if field.sent is None or field.sent.name is None:
            write_name(name, field.id)
    except ValueError as error:
        raise ElementError(
            element, f"{'a nameless field' if name is None else f'field {name[:60]!r}'}: {error}"
        ) from None
    return field


def _value(element: Element, kind: FieldType, depth: int) -> Any:
    if kind is FieldType.MSG:
        return read_fields(element, depth + 1)
    if kind is FieldType.MSGARRAY:
        return [read_fields(item, depth + 1) for item in children_of(element, "item")]
    if kind not in ITEM_TYPES:
        return _scalar(kind, text_of(element), element.get("code", ""))
    if kind is FieldType.STRINGARRAY or len(element):
        return [_scalar(ITEM_TYPES[kind], text_of(item)) for item in children_of(element, "item")]
    return [_scalar(ITEM_TYPES[kind], item) for item in text_of(element).split()]


def _scalar(kind: FieldType, text: str, code: str = "") -> Any:
    if kind is FieldType.XML:
        return text
    try:
        value = text if kind in (FieldType.STRING, FieldType.SUBJECT) else _parse(kind, text.strip(), code)
        write_scalar(kind, value)
    except (*MISFIT_ERRORS, KeyError, TimeError):
        expected = _EXPECTED.get(kind, "text without a NUL")
        raise ValueError(f"{text[:60]!r} does not fit {kind}; write {expected}") from None
    return value


def _parse(kind: FieldType, text: str, code: str) -> Any:
    if kind in INTEGER_TYPES or kind is FieldType.IPPORT16:
        return int(text)
    if kind in FLOAT_TYPES:
        if math.isinf(number := float(text)) and "inf" not in text.lower():
            raise OverflowError
        return number
    if kind in BYTES_TYPES:
        return UserValue(int(code), bytes.fromhex(text)) if kind is FieldType.USER else bytes.fromhex(text)
    if kind is FieldType.DATETIME:
        return int(distant[1]) if (distant := _DISTANT_TIME.fullmatch(text)) else parse_time(text)
    return _TRUTHS[text.lower()] if kind is FieldType.BOOL else text


def _as_sent(attributes: dict[str, str], field: Field) -> AsSent | None:
    spelled_name, size, spelled_value = map(attributes.get, ("sent-name", "sent-size", "sent-value"))
    if spelled_name is None and size is None and spelled_value is None:
        return None
    try:
        name = None if spelled_name is None else bytes.fromhex(spelled_name)
        value = None if spelled_value is None else bytes.fromhex(spelled_value)
        if name is not None and read_name(name)[:2] != (field.name, field.id):
            name = None
        # The encoder would inflate it to see whether it still holds.
        if value and field.type is FieldType.XML and inflated_size(value)[0] > len(field.value.encode()):
            value = None
        return AsSent(FORMAT, name, None if size is None else _SIZE_FORMS[size], value)
    except (ValueError, KeyError):
        raise ValueError("its sent- attributes are damaged; remove them") from None
