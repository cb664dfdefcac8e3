"""Values by their Sparkplug datatype, which alone says how wide an integer is, and whether it has a sign."""

import struct

from bus.codecs.base import CodecError
from bus.codecs.sparkplug.wire import Record
from bus.fields import Field, FieldType

_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_ARRAYS = [f"{item}Array" for item in (*_INTEGERS, "Float", "Double", "Boolean", "String", "DateTime")]
_OTHERS = (
    "Float Double Boolean String DateTime Text UUID DataSet Bytes File Template PropertySet PropertySetList"
)
NAMES = dict(enumerate(["Unknown", *_INTEGERS, *_OTHERS.split(), *_ARRAYS]))

# The fields that can hold a scalar have this order wherever they occur.
_INT, _LONG, _FLOAT, _DOUBLE, _BOOLEAN, _STRING = range(6)
_NUMBERS = {
    name: (FieldType(kind), letter)
    for name, kind, letter in zip(
        (*_INTEGERS, "Float", "Double"),
        ("I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F32", "F64"),
        "bhiqBHIQfd",
        strict=True,
    )
}


def time_field(name: str | None, milliseconds: int) -> Field:
    return Field(name, FieldType.DATETIME, _signed(milliseconds, 64) * 1000)


def _signed(number: int, bits: int) -> int:
    """Senders extend the sign to 32 bits, to 64, or not at all."""
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def scalar(record: Record, first: int, datatype: int) -> Field:
    """NULL if the record has none. `first` is the number of its int_value."""
    place, name = next((step for step in range(6) if first + step in record), None), NAMES.get(datatype, "")
    if place is None:
        return Field(None, FieldType.NULL, None)
    if place == _STRING:
        return Field(None, FieldType.STRING, record.text(first + place))
    if place in (_FLOAT, _DOUBLE):
        kind, letter = _NUMBERS["Float" if place == _FLOAT else "Double"]
        if len(data := record.data(first + place)) != struct.calcsize(letter):
            raise CodecError(f"field {first + place} was sent as another type")
        return Field(None, kind, struct.unpack(f"<{letter}", data)[0])
    number = record.integer(first + place) or 0
    if place == _BOOLEAN or name == "Boolean":
        return Field(None, FieldType.BOOL, bool(number))
    if name == "DateTime":
        return time_field(None, number)
    if name not in _INTEGERS:
        return (
            Field(None, FieldType.U64, number)
            if place == _LONG
            else Field(None, FieldType.U32, number % 2**32)
        )
    kind = _NUMBERS[name][0]
    bits = min(int(kind[1:]), 32 if place == _INT else 64)
    return Field(None, kind, number % 2**bits if name.startswith("U") else _signed(number, bits))


def from_bytes(data: bytes, datatype: int) -> Field:
    """An array is packed with the least byte first. One that does not add up stays bytes."""
    name = NAMES.get(datatype, "")
    item = name.removesuffix("Array") if name in _ARRAYS else ""
    if item in _NUMBERS or item == "DateTime":
        kind, letter = _NUMBERS.get(item, _NUMBERS["Int64"])
        count, rest = divmod(len(data), struct.calcsize(f"<{letter}"))
        if not rest:
            numbers = list(struct.unpack(f"<{count}{letter}", data))
            if item == "DateTime":
                return Field(None, FieldType.LIST, [time_field(None, each) for each in numbers])
            return Field(None, FieldType(f"{kind}ARRAY"), numbers)
    elif item == "String":
        strings = data.decode(errors="replace").removesuffix("\0").split("\0") if data else []
        return Field(None, FieldType.STRINGARRAY, strings)
    elif item == "Boolean" and (count := int.from_bytes(data[:4], "little")) <= 8 * (len(data) - 4):
        bits = [bool(data[4 + index // 8] & 0x80 >> index % 8) for index in range(count)]
        return Field(None, FieldType.LIST, [Field(None, FieldType.BOOL, bit) for bit in bits])
    return Field(None, FieldType.OPAQUE, data)
