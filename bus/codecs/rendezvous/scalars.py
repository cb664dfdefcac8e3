"""The values of all types but submessages. Bytes or values that do not fit raise ValueError."""

import struct
import zlib
from ipaddress import IPv4Address
from typing import Any

from bus.codecs.rendezvous.layout import (
    MSG_CODE,
    MSGARRAY_CODE,
    STRING_CODE,
    STRINGARRAY_CODE,
    SUBJECT_CODE,
    XML_CODE,
    read_size,
    read_text,
    terminated,
    usual_form,
    write_size,
)
from bus.fields import FieldType, UserValue
from bus.times import SECOND_US

# One code serves a family of numbers, and the size tells its members apart.
_NUMBERS = {
    FieldType.IPPORT16: (10, "H"),
    FieldType.I8: (11, "b"),
    FieldType.I16: (11, "h"),
    FieldType.I32: (11, "i"),
    FieldType.I64: (11, "q"),
    FieldType.U8: (12, "B"),
    FieldType.U16: (12, "H"),
    FieldType.U32: (12, "I"),
    FieldType.U64: (12, "Q"),
    FieldType.F32: (13, "f"),
    FieldType.F64: (13, "d"),
}
_LAYOUTS = {kind: struct.Struct(">" + letter) for kind, (_, letter) in _NUMBERS.items()}
NUMBER_READERS = {
    (_NUMBERS[kind][0], layout.size): (kind, layout.unpack_from) for kind, layout in _LAYOUTS.items()
}


def struct_letter(kind: FieldType) -> str:
    return _NUMBERS[kind][1]


_ARRAYS = {
    FieldType.I8ARRAY: (34, "b"),
    FieldType.U8ARRAY: (35, "B"),
    FieldType.I16ARRAY: (36, "h"),
    FieldType.U16ARRAY: (37, "H"),
    FieldType.I32ARRAY: (38, "i"),
    FieldType.U32ARRAY: (39, "I"),
    FieldType.I64ARRAY: (40, "q"),
    FieldType.U64ARRAY: (41, "Q"),
    FieldType.F32ARRAY: (44, "f"),
    FieldType.F64ARRAY: (45, "d"),
}
ITEM_SIZES = {code: struct.calcsize(">" + letter) for code, letter in _ARRAYS.values()}

CODES = {
    **{kind: code for kind, (code, _) in (_NUMBERS | _ARRAYS).items()},
    FieldType.MSG: MSG_CODE,
    FieldType.SUBJECT: SUBJECT_CODE,
    FieldType.DATETIME: 3,
    FieldType.OPAQUE: 7,
    FieldType.STRING: STRING_CODE,
    FieldType.BOOL: 9,
    FieldType.IPADDR32: 10,
    FieldType.ENCRYPTED: 32,
    FieldType.XML: XML_CODE,
    FieldType.STRINGARRAY: STRINGARRAY_CODE,
    FieldType.MSGARRAY: MSGARRAY_CODE,
}
TYPES = {code: kind for kind, code in CODES.items()}


def read_scalar(code: int, data: bytes) -> tuple[FieldType, Any]:
    if number := NUMBER_READERS.get((code, len(data))):
        return number[0], number[1](data)[0]
    kind = TYPES.get(code, FieldType.USER)
    match kind:
        case FieldType.BOOL:
            return kind, any(data)
        case FieldType.OPAQUE | FieldType.ENCRYPTED:
            return kind, data
        case FieldType.DATETIME if len(data) == 8:
            # The fifth byte holds the top 8 of the 40 bits of seconds.
            seconds = int.from_bytes(data[4:5] + data[:4], signed=True)
            return kind, seconds * SECOND_US + int.from_bytes(data[5:])
        case FieldType.STRING:
            return kind, read_text(data.partition(b"\0")[0])
        case FieldType.IPADDR32 if len(data) == 4:
            return kind, ".".join(map(str, data))
        case FieldType.SUBJECT:
            return kind, _read_subject(data)
        case FieldType.STRINGARRAY:
            return kind, _read_strings(data)
        case FieldType.XML:
            return kind, read_text(inflate(data))
        case FieldType.USER:
            return kind, UserValue(code, data)
    if kind in _ARRAYS and len(data) % ITEM_SIZES[code] == 0:
        return kind, list(struct.unpack(f">{len(data) // ITEM_SIZES[code]}{_ARRAYS[kind][1]}", data))
    raise ValueError(f"a value of type {code} cannot have {len(data)} bytes")


def write_scalar(kind: FieldType, value: Any) -> tuple[int, bytes]:
    """The type code and the value's bytes."""
    if kind is FieldType.USER:
        if value.code in TYPES or not 0 <= value.code < 256:
            raise ValueError("a user type's code is 128 to 255")
        return value.code, value.data
    if kind not in CODES:
        raise ValueError("Rendezvous has no such type")
    try:
        return CODES[kind], _write_value(kind, value)
    except struct.error as error:
        raise ValueError(error) from None


def _write_value(kind: FieldType, value: Any) -> bytes:
    if kind in _LAYOUTS:
        return _LAYOUTS[kind].pack(value)
    if kind in _ARRAYS:
        return struct.pack(f">{len(value)}{_ARRAYS[kind][1]}", *value)
    match kind:
        case FieldType.STRING:
            return terminated(value)
        case FieldType.BOOL:
            return b"\1" if value else b"\0"
        case FieldType.DATETIME:
            seconds, microseconds = divmod(value, SECOND_US)
            return struct.pack(">Ib", seconds & 0xFFFFFFFF, seconds >> 32) + int.to_bytes(microseconds, 3)
        case FieldType.IPADDR32:
            return IPv4Address(value).packed
        case FieldType.SUBJECT:
            elements = [terminated(element) for element in value.split(".")] if value else []
            return bytes([len(elements)]) + b"".join(bytes([len(text) + 1]) + text for text in elements)
        case FieldType.STRINGARRAY:
            return len(value).to_bytes(4) + b"".join(map(terminated, value))
        case FieldType.XML:
            document = value.encode()
            return write_size(len(document), usual_form(XML_CODE, len(document))) + zlib.compress(document)
    return bytes(memoryview(value))


def _read_subject(data: bytes) -> str:
    elements: list[str] = []
    position = 1
    while position < len(data) and len(elements) < 256:
        end = position + data[position]
        if end < position + 2 or data[end - 1 : end] != b"\0":
            raise ValueError("an element of the subject is not closed by NUL")
        elements.append(read_text(data[position + 1 : end - 1].partition(b"\0")[0]))
        position = end
    if not data or data[0] != len(elements):
        raise ValueError("the subject does not have the number of elements that it announces")
    return ".".join(elements)


def _read_strings(data: bytes) -> list[str]:
    *strings, rest = data[4:].split(b"\0")
    if rest or len(data) < 4 or len(strings) != int.from_bytes(data[:4]):
        raise ValueError("the array does not have the number of strings that it announces")
    return [read_text(string) for string in strings]


def inflated_size(data: bytes) -> tuple[int, int]:
    """The size that an XML value announces, and where its zlib stream starts."""
    try:
        _, start, end = read_size(data, 0)
    except IndexError:
        raise ValueError("the XML value does not start with its size") from None
    return end - start, start


def inflate(data: bytes, most: int | None = None) -> bytes:
    """Never gives more than the announced size. With `most`, `data` may be only the start of the value."""
    size, start = inflated_size(data)
    inflater = zlib.decompressobj()
    try:
        document = inflater.decompress(data[start:], size + 1 if most is None else most)
    except zlib.error as error:
        raise ValueError(f"the XML value cannot be inflated ({error})") from None
    if most is None and (len(document) != size or not inflater.eof):
        raise ValueError(f"the XML value does not inflate to the {size} bytes that it announces")
    return document
