from datetime import UTC, datetime, timedelta

from bus.log import Batch, Entry
from cep.columns import Column, ColumnType, Rows
from cep.row_batches import row_batches, rows_of


def schema(**types):
    return tuple(Column(name, ColumnType(type_name)) for name, type_name in types.items())


def read(batches, columns):
    return [row for batch in batches for row in rows_of(Entry(b"1-0", 1, batch), columns).rows]


def test_every_type_and_null_come_back():
    columns = schema(**{each.value: each for each in ColumnType})
    rows = [
        (
            True,
            -(2**31),
            2**63 - 1,
            5.0,
            "東京",
            datetime(1, 1, 1, tzinfo=UTC),
            timedelta(microseconds=-1),
            b"\0",
            "<a/>",
        ),
        (
            False,
            0,
            0,
            float("inf"),
            "",
            datetime.max.replace(tzinfo=UTC),
            timedelta(microseconds=2**63 - 1),
            b"",
            "",
        ),
        (None,) * 9,
    ]
    assert repr(read(row_batches(columns, Rows([1, 2, 3], rows), 3), columns)) == repr(rows)


def test_large_batch_is_cut_and_only_its_end_moves_the_watermark():
    columns, rows = schema(text="string"), [(f"{n:01000}",) for n in range(1000)]
    batches = list(row_batches(columns, Rows(list(range(1000)), rows), 999))
    assert [batch.watermark_us for batch in batches] == [0, 0, 0, 999]
    assert read(batches, columns) == rows


def test_rows_outlive_a_change_of_schema():
    batches = row_batches(schema(a="integer", b="string", gone="long"), Rows([1], [(1, "x", 2)]), 1)
    assert repr(read(batches, schema(new="long", b="long", a="float"))) == "[(None, None, 1.0)]"


def test_version_1_is_read():
    stored = bytes.fromhex("939192a161a46c6f6e679107919105")
    assert rows_of(Entry(b"1-0", 1, Batch("rows", 1, 1, 7, stored)), schema(a="long")) == ([7], [(5,)])
