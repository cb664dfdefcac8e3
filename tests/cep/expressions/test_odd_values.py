"""Every operator and function meets every awkward value, and none raises."""

from datetime import UTC, datetime, timedelta, timezone
from itertools import product

import pytest

from cep.expressions import value_text
from cep.expressions.casts import CASTS
from cep.expressions.functions import FUNCTIONS
from cep.expressions.operators import ARITHMETIC, COMPARISONS

ODD_VALUES = [
    *(None, True, 0, -1, 3, 2**64 - 1, -(2**63), 10**400),
    *(0.5, -1e308, 5e-324, float("inf"), float("nan")),
    *(
        "",
        "(",
        "%_",
        "\ud800",
        "0001-01-01T00:00+09:00",
        "2026-03-08",
        "<?xml version='1.0' encoding='x'?><a/>",
    ),
    *(b"", b"\xff", [], [1, {"a": b"x"}], {"a": None}),
    *(datetime.max.replace(tzinfo=UTC), datetime.min.replace(tzinfo=timezone(timedelta(hours=9)))),
    *(timedelta(0), timedelta.max, timedelta.min, timedelta(seconds=-1)),
]
TYPES = {type(value) for value in ODD_VALUES}
FORMS = [
    *(f"a {operator} b" for operator in (*ARITHMETIC, *COMPARISONS, "AND", "OR", "LIKE", "REGEXP_LIKE")),
    *(f"CAST(a AS {name})" for name in CASTS),
    *("-a", "+a", "NOT a", "a[0].a", "a BETWEEN b AND c", "CASE a WHEN b THEN 1 END", "a LIKE b ESCAPE '_'"),
    *("a IN (1, 'x', b, TIMESTAMP '2026-03-08')", "a > '2026-03-08'", "a > TIMESTAMP '2026-03-08'"),
    *(f"{name}({', '.join('abc'[: len(each.parameters)])})" for name, each in FUNCTIONS.items()),
]


@pytest.mark.parametrize("text", FORMS)
def test_evaluation_gives_a_value_with_a_text(compiled, text):
    evaluate = compiled(text)
    for values in product(ODD_VALUES, repeat=3 if " c" in text else 2):
        result = evaluate(dict(zip("abc", values, strict=False)))
        assert type(result) in TYPES
        assert isinstance(value_text(result), str)


def test_in_means_equality_with_each_member(compiled):
    members = ["1", "1.0", "TRUE", "NULL", "'x'", "'2026-03-08'", "TIMESTAMP '2026-03-08'", "0 SECONDS"]
    values = [*ODD_VALUES, 1, "x", "2026-03-08T00:00Z", "2020-01-01", datetime(2026, 3, 8, tzinfo=UTC)]
    for first, second in product(members, repeat=2):
        listed, spelled_out = compiled(f"a IN ({first}, {second})"), compiled(f"a = {first} OR a = {second}")
        for value in values:
            assert listed({"a": value}) is spelled_out({"a": value}), (first, second, value)
