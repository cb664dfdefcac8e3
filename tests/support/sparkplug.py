"""Sparkplug B payloads, written by field number."""

import struct

INT16, FLOAT, STRING, TEMPLATE = 2, 9, 12, 19


def varint(number):
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([each | 0x80 for each in groups[:-1]] + groups[-1:])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def metric(value, name=None, alias=None, datatype=None):
    """As field 2 of a payload or a template. A value in bytes is its own fields, written out."""
    head = [
        field(number, each) for number, each in ((1, name), (2, alias), (4, datatype)) if each is not None
    ]
    own = value if isinstance(value, bytes) else field({int: 10, float: 12, str: 15}[type(value)], value)
    return field(2, b"".join(head) + own)
