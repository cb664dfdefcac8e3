import copy

import pytest

from bus.fields import Field, SpelledFloat, UserValue, children, field_text, walk
from bus.fields import FieldType as T

ONE = Field("a", T.I8, 1)


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (T.U64, 2**64 - 1, "18446744073709551615"),
        (T.F64, 5.0, "5.0"),
        (T.F64, SpelledFloat("1.50"), "1.50"),
        (T.F64, float("-inf"), "-Infinity"),
        (T.F32, 0.10000000149011612, "0.1"),
        (T.F32, 3.4028234663852886e38, "3.4028235e+38"),
        (T.BOOL, False, "false"),
        (T.NULL, None, "null"),
        (T.IPPORT16, 7500, "7500"),
        (T.OPAQUE, b"\0\xff", "00 FF"),
        (T.USER, UserValue(200, b"\1"), "type 200: 01"),
        (T.DATETIME, 1_700_000_000_123_456, "2023-11-14T22:13:20.123456+00:00"),
        (T.MSG, [ONE] * 3, "3 fields"),
        (T.I8ARRAY, [1], "1 item"),
    ],
)
def test_field_text(kind, value, text):
    assert field_text(Field("x", kind, value)) == text


def test_a_copy_keeps_the_spelling():
    assert field_text(copy.deepcopy(Field("x", T.F64, SpelledFloat("1e3")))) == "1e3"


def test_children():
    assert children(ONE) == []
    assert children(Field("x", T.MSG, [ONE])) == [ONE]
    assert children(Field("x", T.F32ARRAY, [1.5])) == [Field(None, T.F32, 1.5)]


def test_walk_gives_each_node_before_its_children():
    fields = [ONE, Field("m", T.MSGARRAY, [[ONE], []]), Field("a", T.U8ARRAY, [7]), Field(None, T.NULL, None)]
    assert [(node.path, node.depth) for node in walk(fields)] == [
        (("a", 0), 0),
        (("m",), 0),
        (("m", 0), 1),
        (("m", 0, "a"), 2),
        (("m", 1), 1),
        (("a", 1), 0),
        (("a", 1, 0), 1),
        (("value",), 0),
    ]
