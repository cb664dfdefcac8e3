"""What the pages show of the language: paths, values and the words to complete."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cep.expressions import MessageExpression, path_text, value_text, vocabulary
from cep.expressions.language.parser import parse

SEEDED = settings(derandomize=True, max_examples=200, deadline=None, database=None)
MANUAL = Path(__file__).parents[3] / "docs" / "expressions.md"
NAMES = st.text(max_size=5) | st.sampled_from([word.name for word in vocabulary()] + ["falſe", "nuLl", "`"])


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        (["order", "lines", 0, "qty"], "order.lines[0].qty"),
        (["^data^", "^class^"], "`^data^`.`^class^`"),
        (["not", "not"], "`not`.not"),
        (["end", "größe"], "end.größe"),
        (["a.b", "", "1st", "a`b"], "`a.b`.``.`1st`.`a``b`"),
        ([0, "a"], "[0].a"),
    ],
)
def test_path_has_backticks_only_where_needed(parts, text):
    assert path_text(parts) == text


@SEEDED
@given(st.lists(NAMES | st.integers(-5, 10**6), min_size=1, max_size=4))
def test_path_reads_back(parts):
    assert parse(path_text(parts)).parts == tuple(parts)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, ""),
        (False, "false"),
        (9007199254740993, "9007199254740993"),
        (5.0, "5.0"),
        (0.1 + 0.2, "0.30000000000000004"),
        (b"\x00\x80", "0080"),
        (datetime(2026, 3, 8, tzinfo=UTC), "2026-03-08T00:00:00.000000+00:00"),
        (timedelta(minutes=-90), "-1 hour 30 minutes"),
        ({"a": [1, 2.0, None, True], "ü": b"\xff"}, '{"a":[1,2.0,null,true],"ü":"ff"}'),
    ],
)
def test_value_text_is_exact(value, text):
    assert value_text(value) == text


@SEEDED
@given(st.timedeltas(timedelta(days=-(10**8)), timedelta(days=10**8)))
def test_interval_text_reads_back(length):
    assert parse(f"INTERVAL '{value_text(length)}'").value == length


def test_the_example_of_each_keyword_and_variable_is_an_expression():
    for word in vocabulary():
        assert word.name in word.signature
        if word.kind != "function":
            MessageExpression(word.signature)


def test_the_manual_lists_every_function_and_variable():
    manual = MANUAL.read_text(encoding="utf-8")
    words = [word for word in vocabulary() if word.kind != "keyword"]
    assert [word.name for word in words if f"`{word.signature}`" not in manual] == []


def test_the_manuals_examples_compile():
    examples = re.search(r"```sql\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1].splitlines()
    assert len([MessageExpression(example) for example in examples]) > 3
