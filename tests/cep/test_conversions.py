from datetime import UTC, datetime

import pytest

from cep.columns import ColumnType
from cep.conversions import converter, count_lost


@pytest.mark.parametrize(
    ("value", "old", "new", "expected", "kept"),
    [
        (5, "long", "float", 5.0, True),
        (2**53 + 1, "long", "float", 2.0**53, False),
        (2**31, "long", "integer", None, False),
        (2.0, "float", "long", 2, True),
        (2.5, "float", "long", None, False),
        (float("inf"), "float", "long", None, False),
        (True, "boolean", "string", "true", True),
        (True, "boolean", "long", None, False),
        ("12", "string", "long", 12, True),
        ("12", "string", "float", 12.0, True),
        ("007", "string", "long", None, False),
        ("", "string", "long", None, False),
        ("2026-03-08T15:04:05Z", "string", "timestamp", datetime(2026, 3, 8, 15, 4, 5, tzinfo=UTC), True),
    ],
)
def test_value_is_read_as_another_type_only_where_it_says_the_same(value, old, new, expected, kept):
    old, new = ColumnType(old), ColumnType(new)
    assert (repr(converter(old, new)(value)), count_lost([value] * 2, old, new)) == (
        repr(expected),
        0 if kept else 2,
    )
    assert converter(old, new)(None) is None
