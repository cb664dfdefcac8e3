import json

import pytest

from bus.message import Message
from bus.subjects import DOTTED
from cep.columns import ColumnType
from cep.expressions import ExpressionError, MessageExpression
from cep.filters import FilterError, FilterSpec, MessageFilter
from cep.metrics.conditions import compile_over_names

NEW_YEAR_US = 1767225600_000_000
TYPES = {kind.name.lower(): kind for kind in ColumnType}


def evaluate(text, value):
    return MessageExpression(text).evaluate(Message("a", json.dumps({"v": value}).encode(), NEW_YEAR_US))


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("301.5", "v > 300 AND 302 > v AND v BETWEEN 301 AND 302 AND v IN (1, 301.5) AND v = 301.50", True),
        (" 1e3 ", "v * 2 = 2000 AND -v < 0 AND ABS(v) = 1000", True),
        ("99", "v > 300 OR v IN (1, 2) OR v != 99", False),
        (301.5, "v > '300' AND v IN ('301.5', '2') AND v IN ('a', '301.5')", True),
        ("9007199254740993", "v = 9007199254740992", False),
        ("99", "v > '300'", True),
        ("007", "v > 5", True),
        ("007", "v = 7 OR v IN (7)", None),
        (7, "v = '007' OR v IN ('007')", None),
        ("high", "v > 300", None),
        ("1_000", "v > 300", None),
        (True, "v = '1'", None),
    ],
)
def test_text_that_is_a_number_counts_as_one_beside_a_number(value, text, expected):
    assert evaluate(text, value) is expected


@pytest.mark.parametrize(
    "value",
    [
        *(NEW_YEAR_US * 1000 // 10**digits for digits in (0, 3, 6, 9)),
        *(1767225600.0, "1767225600000", "2026-01-01T09:00:00+09:00", "2026-01-01 00:00:00.000"),
    ],
)
def test_time_counts_as_one_beside_a_time_however_it_is_written(value):
    for text in (
        "v = $time AND $time - v = 0 SECONDS AND v + 1 HOUR > $time AND YEAR(v) = 2026",
        "v > '2025-12-31T23:59Z' AND v < '2026-01-01T00:01Z' AND v = '2025-12-31T19:00-05:00'",
        "v BETWEEN '2025-12-31T23:59Z' AND '2026-01-01T00:01Z' AND v IN ('2026-01-01T00:00Z')",
        "v IN (TIMESTAMP '2026-01-01') AND $time = 1767225600000",
    ):
        assert evaluate(text, value) is True, text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("float > 'high'", "FLOAT does not compare with 'high'; compare it with a number"),
        ("long IN (1, 'x')", "LONG does not compare with 'x'"),
        ("1 = boolean", "compare it with TRUE or FALSE"),
        ("boolean = 'true'", "without quotes"),
        ("string = TRUE", "STRING does not compare with true"),
        ("`timestamp` BETWEEN 'yesterday' AND 'today'", "compare it with a time"),
        ("`interval` > 5", "INTERVAL '5 seconds'"),
        ("blob = string", "BLOB does not compare with STRING"),
        ("long != NULL", "write IS NULL or IS NOT NULL"),
    ],
)
def test_comparison_that_is_never_true_is_refused(text, reason):
    with pytest.raises(ExpressionError, match=reason):
        compile_over_names(text, TYPES)


def test_comparison_that_can_be_true_is_accepted():
    text = (
        "string > 300 AND float > '300' AND `timestamp` > long AND `timestamp` > string AND string.qty = TRUE"
    )
    assert compile_over_names(text, TYPES).names == {"string", "float", "timestamp", "long"}


@pytest.mark.parametrize("where", ["$size > 'big'", "$time > 5", "a = NULL", "CAST(a AS LONG) = TRUE"])
def test_filter_that_is_never_true_is_refused(where):
    with pytest.raises(FilterError, match="never true"):
        MessageFilter(FilterSpec(where=where), DOTTED)
