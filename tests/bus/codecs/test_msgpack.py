from datetime import UTC, datetime

import msgspec
import pytest

from bus.codecs import CodecError, decode, encode, values
from bus.fields import Field, UserValue
from bus.fields import FieldType as T
from bus.limits import MAX_NESTING


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 5.0, "", "é" * 16, "x" * 256, "x" * 65536, b"", b"x" * 256, b"x" * 65536),
        *(sign * 2**bits - step for sign in (1, -1) for bits in (5, 7, 8, 15, 16, 31, 32) for step in (0, 1)),
        *(2**64 - 1, -(2**63), [None] * 16, [0] * 65536, {str(key): key for key in range(16)}),
        *(datetime(year, 1, 1, microsecond=us, tzinfo=UTC) for year in (1960, 2026, 2600) for us in (0, 7)),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_agrees_with_msgspec(value):
    payload = msgspec.msgpack.encode({"a": value, "b": 1})
    assert values(payload) == {"a": value, "b": 1}
    assert values(payload, frozenset({"a"})) == {"a": value}
    assert encode(decode(payload).fields, "msgpack") == payload


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        ("81 A161 CA3FC00000", [Field("a", T.F32, 1.5)]),
        ("82 A161 01 A161 02", [Field("a", T.I64, 1), Field("a", T.I64, 2)]),
        ("82 01 C0 C3 C0", [Field("1", T.NULL, None), Field("true", T.NULL, None)]),
        ("81 A161 D4 05 FF", [Field("a", T.USER, UserValue(5, b"\xff"))]),
        ("81 A161 D7 FF 00000FA400000001", [Field("a", T.DATETIME, 1_000_001)]),
        ("91 01", [Field(None, T.LIST, [Field(None, T.I64, 1)])]),
    ],
    ids=["float-32", "repeated-key", "other-keys", "extension", "nanoseconds", "array"],
)
def test_nothing_is_lost(payload, fields):
    payload = bytes.fromhex(payload)
    assert decode(payload) == ("msgpack", fields)
    assert encode(decode(payload).fields, "msgpack") == payload
    assert values(payload, frozenset(field.key for field in fields)) == values(payload)


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ("DD FFFFFFFF", "offset 5: the payload ends"),
        ("91 C1", "offset 1: no value starts with the byte C1"),
        ("91 A1 FF", "offset 2: the byte FF is not valid UTF-8"),
        ("81 90 01", "offset 1: a map or an array as a key"),
        ("90 00", "offset 1: more bytes follow"),
        ("91" * MAX_NESTING + "90", "nested more than 64"),
    ],
)
def test_error_names_the_offset(payload, reason):
    with pytest.raises(CodecError, match=reason):
        decode(bytes.fromhex(payload), "msgpack")


def test_integer_past_64_bits_is_refused():
    with pytest.raises(CodecError, match="field 'n'"):
        encode([Field("n", T.BIGINT, 2**64)], "msgpack")
