import pytest

from bus.codecs import decode
from bus.comparison.changes import differences
from bus.fields import Field
from bus.fields import FieldType as T


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ('{"a":1,"b":2}', '{"b":2,"a":1}', []),
        ('{"a":1,"b":2}', '{"a":3,"c":2}', [(("a",), "changed"), (("c",), "added"), (("b",), "removed")]),
        ('{"a":5}', '{"a":5.0}', [(("a",), "changed")]),
        ('{"a":0.1}', '{"a":0.10000000000000000001}', [(("a",), "changed")]),
        ('{"a":9007199254740993}', '{"a":9007199254740992}', [(("a",), "changed")]),
        ('{"a":{"b":[1,2]}}', '{"a":{"b":[3]}}', [(("a", "b", 0), "changed"), (("a", "b", 1), "removed")]),
        ('{"a":{"b":1}}', '{"a":[1]}', [(("a",), "changed")]),
        ('{"a":1}', '{"a":1,"a":2}', [(("a", 1), "added")]),
        ('{"a":1,"a":2}', '{"a":3}', [(("a",), "changed"), (("a", 1), "removed")]),
        ("hello", "bye", [(("value",), "changed")]),
    ],
)
def test_differences(before, after, expected):
    found = differences(decode(before.encode()).fields, decode(after.encode()).fields)
    assert [(difference.path, difference.kind) for difference in found] == expected


@pytest.mark.parametrize("after", [Field("a", T.I16, 1), Field("a", T.I8, 1, id=2)], ids=["width", "id"])
def test_a_change_holds_both_fields(after):
    before = Field("a", T.I8, 1)
    assert differences([before], [after]) == [(("a",), "changed", before, after)]


def test_nan_equals_nan():
    assert differences([Field("a", T.F64, float("nan"))], [Field("a", T.F64, float("nan"))]) == []
