"""A table's export, read as an import reads it."""

import io
import math
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from bus.text.spreadsheets import BYTE_ORDER_MARK, csv_lines
from cep.columns import Column, ColumnType
from cep.json_rows import value_to_json
from cep.row_files import Conventions, RowFile
from cep.tables.patches import OMITTED

PIECES = [
    *" \t\r\n\"',;|=+-@#\\\x00\x1a\x1c\x85\xa0\u2028\ufeffé😀",
    *("\r\n", "c0", "c1", "NULL", "N/A", "1,5", "1.234", "007", "01/02/2026", "true", "{", "a"),
]
VALUES = {
    ColumnType.BOOLEAN: [True, False],
    ColumnType.INTEGER: [0, -1, 1234, 2**31 - 1],
    ColumnType.LONG: [-(2**63), 2**53 + 1, 1000],
    ColumnType.FLOAT: [1.234, -0.0, 0.1 + 0.2, 5e-324, 1e300, 1e16, math.nan, math.inf, -math.inf],
    ColumnType.TIMESTAMP: [datetime(year, 2, 1, 3, 4, 5, 6, UTC) for year in (1, 1969, 2026, 9999)],
    ColumnType.INTERVAL: [timedelta(microseconds=-1), timedelta(days=400)],
    ColumnType.BLOB: [b"", b"\xfb\xff", b"\x9e\xe9e", b"\xd7m\xf8"],
}
TYPES = [*ColumnType, *[ColumnType.STRING] * 9]


def value(random, kind):
    if kind in VALUES:
        return random.choice(VALUES[kind])
    return "".join(random.choices(PIECES, k=random.choice([0, 1, 1, 2, 4])))


def imported(data, schema, name="rows.csv"):
    file = RowFile(io.BytesIO(data), name, [name for name, _ in schema], Conventions(exact_cells=True))
    return [row for _, row in file.partial_rows(schema, OMITTED)]


def exported(rows, schema):
    header = [name for name, _ in schema]
    return (
        BYTE_ORDER_MARK
        + csv_lines([header])
        + csv_lines([list(map(value_to_json, row)) for row in rows], header)
    )


def test_export_then_import_gives_the_same_rows():
    random = Random(17)
    for _ in range(400):
        schema = tuple(Column(f"c{at}", random.choice(TYPES)) for at in range(random.randint(1, 4)))
        # The first column is the key, and so never NULL.
        rows = [
            tuple(
                None if at and random.random() < 0.3 else value(random, kind)
                for at, (_, kind) in enumerate(schema)
            )
            for _ in range(random.randint(0, 6))
        ]
        assert repr(imported(data := exported(rows, schema), schema)) == repr(rows), data


TEXTS = (Column("id", ColumnType.STRING), Column("note", ColumnType.STRING))


def test_a_row_that_spells_the_header_or_is_empty_comes_back():
    rows = [("id", "note"), ("", None), ("", ""), (" id", "note")]
    assert imported(exported(rows, TEXTS), TEXTS) == rows


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        pytest.param('id , note\n a ,  b \nc,  " d"\n', [("a", "b"), ("c", " d")], id="padded"),
        pytest.param('"id","note"\n"a",""\n"",""\n"id","note"\n', [("a", None)], id="everything-quoted"),
        pytest.param('"id","note"\n1,""\n', [("1", "")], id="text-quoted"),
        pytest.param("ID\na\n", [("a", OMITTED)], id="some-columns"),
        pytest.param('{"id":"\'=a"}\n{"id":"b","note":null}', [("'=a", OMITTED), ("b", None)], id="json"),
    ],
)
def test_files_from_elsewhere(text, rows):
    assert imported(text.encode(), TEXTS) == rows
