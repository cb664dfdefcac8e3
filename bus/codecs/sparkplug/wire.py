"""Protobuf's wire format, and which of its numbers are Sparkplug's."""

from enum import IntEnum
from typing import Any

from bus.codecs.base import CodecError, utf8_text

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Payload(IntEnum):
    TIMESTAMP, METRICS, SEQ, UUID, BODY = range(1, 6)


class Metric(IntEnum):
    NAME, ALIAS, TIMESTAMP, DATATYPE, IS_HISTORICAL, IS_TRANSIENT, IS_NULL, METADATA, PROPERTIES = range(
        1, 10
    )
    FIRST_SCALAR = 10
    BYTES, DATA_SET, TEMPLATE = 16, 17, 18


class Template(IntEnum):
    VERSION, METRICS, PARAMETERS, REFERENCE, IS_DEFINITION = range(1, 6)


class Parameter(IntEnum):
    NAME, TYPE, FIRST_SCALAR = range(1, 4)


class DataSet(IntEnum):
    COLUMNS, TYPES, ROWS = range(2, 5)


class Property(IntEnum):
    TYPE, IS_NULL, FIRST_SCALAR = range(1, 4)
    SET, SETS = 9, 10


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte, at = data[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number & 2**64 - 1, at
    raise IndexError


def _damaged() -> CodecError:
    return CodecError("the bytes are cut short, damaged or of another format")


class Record(dict[int, list[int | bytes]]):
    """One Protobuf message: the values of each field number. Floats stay bytes."""

    def __init__(self, data: bytes) -> None:
        at, end = 0, len(data)
        try:
            while at < end:
                key, at = (data[at], at + 1) if data[at] < 0x80 else _varint(data, at)
                if (wire_type := key & 7) in (_VARINT, _SIZED):
                    number, at = (data[at], at + 1) if data[at] < 0x80 else _varint(data, at)
                else:
                    number = _FIXED_SIZES[wire_type]
                values = self.setdefault(key >> 3, [])
                if wire_type == _VARINT:
                    values.append(number)
                else:
                    values.append(data[at : at + number])
                    at += number
        except LookupError:
            raise _damaged() from None
        if at > end or 0 in self:
            raise _damaged()

    def _all(self, number: int, kind: type) -> list[Any]:
        found = self.get(number, [])
        for each in found:
            if type(each) is not kind:
                raise CodecError(f"field {number} was sent as another type")
        return found

    def integer(self, number: int) -> int | None:
        return self._all(number, int)[-1] if number in self else None

    def integers(self, number: int) -> list[int]:
        """Packed or not."""
        found = []
        for each in self.get(number, []):
            if isinstance(each, int):
                found.append(each)
                continue
            at = 0
            while at < len(each):
                try:
                    value, at = _varint(each, at)
                except IndexError:
                    raise _damaged() from None
                found.append(value)
        return found

    def data(self, number: int) -> bytes:
        return self._all(number, bytes)[-1] if number in self else b""

    def text(self, number: int) -> str:
        return self.data(number).decode(errors="replace")

    def texts(self, number: int) -> list[str]:
        return [utf8_text(each) for each in self._all(number, bytes)]

    def records(self, number: int) -> list["Record"]:
        return [Record(each) for each in self._all(number, bytes)]
