from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given, settings

from cep.columns import ColumnType
from cep.json_rows import RowError, row_to_json, rows_from_json, value_from_text
from tests.support.areas.rows import EVERY_TYPE, rows_of_every_type

NOON = datetime(2026, 3, 8, 12, tzinfo=UTC)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(rows_of_every_type)
def test_written_rows_read_back(rows):
    body = msgspec.json.encode([row_to_json(row, EVERY_TYPE) for row in rows])
    assert repr(rows_from_json(body, EVERY_TYPE)) == repr(rows)


def test_a_lone_object_is_a_row_whose_missing_columns_are_null():
    body = (
        b'\xef\xbb\xbf{"long": 9007199254740993, "timestamp": "2026-03-08T21:00+09:00", "interval": "PT90S"}'
    )
    assert rows_from_json(body, EVERY_TYPE) == [
        (None, None, 9007199254740993, None, None, NOON, timedelta(seconds=90), None, None)
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'[{}, {"Long": 1}]', "row 2: there is no column 'Long'; did you mean 'long'?"),
        (b'[{"long": "7x"}]', "row 1, column 'long': '7x' is no LONG: write a whole number"),
        (b'{"integer": 2147483648}', "make the column a LONG"),
        (b'{"long": 9223372036854775808}', "64 bits"),
        (b'{"long": 9007199254740993.0}', "not an exact whole number"),
        (b'{"long": true}', "true is no LONG"),
        (b'{"float": [1]}', "[1] is no FLOAT"),
        (b'{"timestamp": "2026-03-08 12:00"}', "names no time zone"),
        (b'{"timestamp": "2026-03-08"}', "names no time zone"),
        (b'{"timestamp": 9000000000000000000}', "years 1 to 9999"),
        (b'{"blob": "a b"}', "not base64"),
        (b"[null]", "row 1: null is not an object"),
        (b"[{", "cannot be read"),
        (b'{"string": "\xff"}', "cannot be read"),
        (b"[" * 100_000, "cannot be read"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_mistake_is_named(body, words):
    with pytest.raises(RowError) as raised:
        rows_from_json(body, EVERY_TYPE)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "type_name", "value"),
    [
        ("", "string", ""),
        (" 007 ", "string", " 007 "),
        (" ", "long", None),
        (" 9007199254740993 ", "long", 9007199254740993),
        ("25.0", "integer", 25),
        ("25", "float", 25.0),
        ("-inf", "float", float("-inf")),
        ("TRUE", "boolean", True),
        ("0", "boolean", False),
        ("2026-03-08 12:00z", "timestamp", NOON),
        ("1772971200000000", "timestamp", NOON),
        ("1 hour 30 minutes", "interval", timedelta(minutes=90)),
        ("1500", "interval", timedelta(microseconds=1500)),
        ("1234", "blob", b"\xd7m\xf8"),
    ],
)
def test_a_typed_cell(text, type_name, value):
    assert repr(value_from_text(text, ColumnType(type_name))) == repr(value)


@pytest.mark.parametrize(
    ("text", "type_name"),
    [
        ("1_0", "long"),
        ("1.5", "long"),
        ("1e999", "float"),
        ("1e999", "long"),
        ("2", "boolean"),
        ("P", "interval"),
    ],
)
def test_a_wrong_cell_is_refused(text, type_name):
    with pytest.raises(RowError, match=f"is no {type_name.upper()}"):
        value_from_text(text, ColumnType(type_name))


def test_quoted_numbers_fill_numeric_columns():
    schema = tuple(column for column in EVERY_TYPE if column.name in ("long", "float"))
    assert rows_from_json(b'{"long": "9007199254740993", "float": "301.5"}', schema) == [
        (9007199254740993, 301.5)
    ]
