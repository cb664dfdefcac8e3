import math

import pytest

from cep.columns import Column, ColumnType
from cep.tables.copy import Copy
from cep.tables.layout import Layout
from cep.tables.patches import OMITTED, Condition, Outcome, decode_patches, encode_patches, resolve

COLUMNS = (
    Column("id", ColumnType.LONG),
    Column("price", ColumnType.FLOAT),
    Column("note", ColumnType.STRING),
)


def holding(*rows):
    copy = Copy(Layout(COLUMNS, ("id",)))
    copy.load(rows)
    return copy


def test_a_patch_meets_the_row_as_the_writes_before_it_left_it():
    rows = [(1, 2.0, OMITTED), (1, 3.0, "whole"), (1, None, OMITTED), (1, None, None), (1, 4.0, OMITTED)]
    assert resolve(holding((1, 1.0, "")), rows, [3], dict.fromkeys([0, 2, 4])) == (
        [(1, 2.0, ""), (1, 3.0, "whole"), (1, None, "whole"), (1, None, None), (1, 4.0, None)],
        [3],
        {},
    )


@pytest.mark.parametrize(
    ("stored", "expected", "is_applied"),
    [
        pytest.param([(1, 9.0, "a")], (1, OMITTED, "a"), True, id="another-cell-changed"),
        pytest.param([(1, 1.0, "")], (1, OMITTED, None), False, id="empty-text-is-not-null"),
        pytest.param([(1, math.nan, "a")], (1, math.nan, "a"), True, id="nan"),
        pytest.param([], (1, OMITTED, OMITTED), False, id="deleted"),
        pytest.param([], None, True, id="new"),
        pytest.param([(1, 1.0, "a")], None, False, id="key-taken"),
    ],
)
def test_a_condition_decides(stored, expected, is_applied):
    data = encode_patches(COLUMNS, [(1, OMITTED, "b")], Condition("c", expected))
    rows, condition = decode_patches(data, COLUMNS)
    whole, _, outcomes = resolve(holding(*stored), rows, [], {0: condition})
    assert ([row[2] for row in whole], outcomes["c"].is_applied) == (["b"] * is_applied, is_applied)


def test_of_two_edits_in_one_batch_the_second_is_refused():
    conditions = {at: Condition(name, (1, OMITTED, "a")) for at, name in enumerate("xy")}
    assert resolve(holding((1, 1.0, "a")), [(1, OMITTED, "x"), (1, OMITTED, "y")], [], conditions) == (
        [(1, 1.0, "x")],
        [],
        {"x": Outcome(True, (1, 1.0, "a")), "y": Outcome(False, (1, 1.0, "x"))},
    )


def test_a_patch_leaves_alone_a_column_that_was_added_since():
    assert decode_patches(encode_patches(COLUMNS[:2], [(1, None)]), COLUMNS) == ([(1, None, OMITTED)], None)
