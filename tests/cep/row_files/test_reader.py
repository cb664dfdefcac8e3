import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from bus.text.encodings import Charset
from cep.columns import Column, ColumnType
from cep.row_files import Conventions, DateOrder, DecimalMark, RowFile, RowFileError, TimeUnit
from tests.support.areas.rows import schema_of

NOON = datetime(2026, 3, 8, 12, tzinfo=UTC)
NOON_US = 1772971200000000
SCHEMA = schema_of(trace_id="string", px="float")
ROWS = [(1000, ("Zürich", 1234.5)), (2000, ("007", None))]
CLEAN = "t_ms,trace_id,px\n1,Zürich,1234.5\n2,007,\n"
LINES = '{"t_ms":1,"trace_id":"Zürich","px":1234.5}\n{"t_ms":2,"trace_id":"007"}\n'


def opened(content, name="rows.csv", **conventions):
    data = content if isinstance(content, bytes) else content.encode()
    return RowFile(io.BytesIO(data), name, ["t_ms", "t", "px"], Conventions(**conventions))


def read(content, schema=SCHEMA, time_column="t_ms", **options):
    return list(opened(content, **options).timed_rows(schema, time_column))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *[CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")],
        *[CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", "\n,,\n", ",\n")],
        *[CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")],
        'Prices, as of "March, by us, for you\n\n' + CLEAN + "# the end\n",
        "sep=;\n T (ms) ;Trace ID;PX\n1;Zürich;1.234,5\n2;007;N/A",
        'px,t_ms,trace_id,note\n"1,234.5",1,Zürich,"a\nb"\n\ufeffpx,t_ms,trace_id,note\nNULL,2,007,\n',
        LINES,
        LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        LINES.replace("trace_id", "traceId").replace("1234.5", '"1234.5"'),
        "[\n" + LINES.replace("}\n{", "},\n{") + "]",
        json.dumps([json.loads(line) for line in LINES.splitlines()], indent=2),
        "".join(json.dumps(json.loads(line), indent=0) for line in LINES.splitlines()),
        CLEAN.replace("ü", "u\u0308"),
    ],
    ids=lambda content: repr(content)[:50],
)
def test_files_as_people_save_them(content):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-08T21:00:00+09:00",
        "2026-03-08 12:00 UTC",
        "2026-03-08 13:00",
        "2026/3/8 13:00:00",
        "8.3.2026 13:00",
        "3/8/26 1:00 PM",
        "08-Mar-2026 13:00:00.000",
        "Sun, 08 Mar 2026 12:00:00 GMT",
        "March 8, 2026 at 1:00 pm",
        "1772971200000000",
    ],
)
def test_spellings_of_a_time(text):
    options = {"zone": ZoneInfo("Europe/Zurich"), "date_order": DateOrder.MONTH_FIRST}
    assert read(f't\n"{text}"', schema_of(t="timestamp"), "t", **options) == [(NOON_US, (NOON,))]


@pytest.mark.parametrize(
    ("name", "text", "unit"),
    [
        ("ts_us", "1500000", None),
        ("t", "1500000", None),
        ("items", "1500000", None),
        ("t_ms", "1500", None),
        ("timeMs", "1500", None),
        ("t_s", "1.5", None),
        ("t_ns", "1500000999", None),
        ("t_us", "1500", TimeUnit.MILLISECONDS),
    ],
)
def test_the_unit_of_a_number(name, text, unit):
    assert read(f"{name}\n{text}", (), name, time_unit=unit) == [(1_500_000, ())]
    assert read(f'{{"{name}":{text}}}', (), name, time_unit=unit) == [(1_500_000, ())]


@pytest.mark.parametrize(
    ("numbers", "times"),
    [
        ("46089 46089.5", [NOON_US - 12 * 3600 * 10**6, NOON_US]),
        ("46089.5000115741", [NOON_US + 10**6]),
        ("1772971200 1772971200.5", [NOON_US, NOON_US + 500_000]),
        ("1772971200000 473385600000 0", [NOON_US, 473385600 * 10**6, 0]),
        ("1772971200 1772971200000 1772971200000000 1772971200000000000", [NOON_US] * 4),
        pytest.param("1000 46089 1772971200", [1000, 46089, 1772971200], id="from-the-start-of-a-run"),
    ],
)
def test_the_size_of_a_columns_numbers_gives_their_unit(numbers, times):
    cells = numbers.split()
    for content in ("t\n" + "\n".join(cells), "\n".join(f'{{"t":{cell}}}' for cell in cells)):
        assert [time for time, _ in read(content, (), "t")] == times


def test_a_serial_is_in_the_given_zone_and_a_table_takes_no_doubtful_number():
    assert read("t\n46089.5", (), "t", zone=ZoneInfo("Europe/Zurich")) == [(NOON_US - 3600 * 10**6, ())]
    with pytest.raises(RowFileError, match="such as 5000, do not show their unit"):
        opened("t\n46089\n5000", exact_cells=True).partial_rows(schema_of(t="timestamp"), None)


def test_negative_numbers_as_accounts_write_them():
    assert read('t_ms,px\n1,"(1,234.5)"\n1,3.5-', schema_of(px="float")) == [
        (1000, (-1234.5,)),
        (1000, (-3.5,)),
    ]


def test_a_later_row_or_another_column_settles_a_spelling():
    rows = read(
        "t;px;qty\n08/03/2026 12:00;1.234;1,5\n13/03/2026 12:00;;", schema_of(px="float"), "t", zone=UTC
    )
    assert rows[0] == (NOON_US, (1234.0,))
    assert read("t_ms;px\n1;1,234", schema_of(px="float"), decimal_mark=DecimalMark.COMMA) == [
        (1000, (1.234,))
    ]
    assert read("t_ms,px\n1,1.234", schema_of(px="float")) == [(1000, (1.234,))]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("t;px\n1;1,234", "line 2: column 'px': '1,234' can be read in two ways; add --decimal-mark"),
        ("t;px\n1;1.234", "can be read in two ways"),
        ("t;px\n1;1,5\n2;1.5", "line 3: column 'px': '1.5' is not spelled like '1,5' on line 2"),
        ("t\n01/02/2026 12:00", "can be read in two ways; add --date-order"),
        ("t\n2026-03-08 12:00", "names no time zone"),
        ("t\n1.77297E+15", "has lost digits"),
        ("t\n12.5", "--time-unit"),
        ("t\n8772971200000000000", "outside the years"),
        ("t\n1\nTotal", "line 3: column 't': 'Total' is not a time"),
        ("t,px\n1,2\n,3", "line 3: the row has no time"),
        ("t,px\n\n1,abc", "line 3: column 'px': 'abc' is no FLOAT"),
        ("t,px\n1,2\n1,2,5", "line 3: the row has 3 cells, but the header on line 1 has 2"),
        ("t,px\n1,2\n1", "line 3: the row has 1 cells"),
        ('t,px\n1,"2\n2,3\n', "line 2: the row cannot be read"),
        ("t,px,px\n", "2 columns are named 'px'"),
        ("t,Px,PX\n1,2,3", "both 'Px' and 'PX' could be 'px'"),
        ("time,px\n1,2", "there is no column 't'; the columns are time, px"),
        (b"PK\x03\x04", "save its rows as .csv"),
        ('[\n  {\n    "t": 1\n  },', "line 4: the file ends before its array does"),
        ('[\n  {\n    "t": 1\n    "px": 1\n  }\n]', "line 4: "),
        ('{"t":1\n{"t":2}', "line 1: '{\"t\":1' is not JSON"),
        ('{"t":1}\n{"t":', "line 2: '{\"t\":' is not JSON"),
        ('{"t":1}\n5', "line 2: '5' is not a JSON object"),
        ('{"t":true}', "true is not a time"),
        ('{"t":NaN}', "nan is not"),
    ],
)
def test_a_mistake_or_ambiguity_is_named(content, words):
    with pytest.raises(RowFileError) as raised:
        read(content, schema_of(px="float"), "t")
    assert str(raised.value).startswith("rows.csv")
    assert words in str(raised.value)


def test_a_time_that_a_clock_change_repeats_is_refused():
    with pytest.raises(RowFileError, match="clock change in Europe/Zurich"):
        read("t\n2026-10-25 02:30", (), "t", zone=ZoneInfo("Europe/Zurich"))


@pytest.mark.parametrize(
    ("cells", "as_json", "type_name", "values"),
    [
        ("25 25.5", "25 25.5", "float", [25.0, 25.5]),
        ("0 9007199254740993", "0 9007199254740993", "long", [0, 9007199254740993]),
        ("9 10", '"9" 10', "long", [9, 10]),
        ("9 1.5", '"9" "1.5"', "float", [9.0, 1.5]),
        ("12 007", '12 "007"', "string", ["12", "007"]),
        ("1 12E4", '1 "12E4"', "string", ["1", "12E4"]),
        ("1 9223372036854775808", "1 9223372036854775808", "string", ["1", "9223372036854775808"]),
        ("TRUE n/a", "true null", "boolean", [True, None]),
        ("NA EU", '"NA" "EU"', "string", ["NA", "EU"]),
        ("1 -inf", "1 -Infinity", "float", [1.0, float("-inf")]),
        ("2026-03-08T12:00Z", '"2026-03-08T12:00Z"', "timestamp", [NOON]),
        ("2026-03-08", '"2026-03-08"', "string", ["2026-03-08"]),
        ("[1]", "[1]", "string", ["[1]"]),
    ],
)
def test_a_type_holds_every_value_of_its_column(cells, as_json, type_name, values):
    table = "t,v\n" + "".join(f"1,{cell}\n" for cell in cells.split())
    lines = "".join(f'{{"t":1,"v":{value}}}\n' for value in as_json.split())
    for content in (table, lines):
        file = opened(content)
        assert file.type_of("v") == type_name
        rows = file.timed_rows((Column("v", ColumnType(type_name)),), "t")
        assert repr([value for _, (value,) in rows]) == repr(values)


@pytest.mark.parametrize(
    ("content", "is_noted"),
    [
        ("t,v\n1,$5.50\n1,12 %", True),
        ('{"v":"$5.5"}', True),
        ('{"v":5}\n{"v":true}', True),
        ('{"v":5}\n{"v":"n/a"}', False),
        ("t,v\n1,007", False),
        ("t,v\n1,$5\n1,free", False),
    ],
)
def test_text_that_may_be_meant_as_numbers_is_noted(content, is_noted):
    assert bool(opened(content).why_text("v")) == is_noted


def test_a_column_without_values_has_no_type():
    assert opened("t,v\n1,\n").type_of("v") is None
    assert read("") == read("t_ms,px\n") == []


def test_a_byte_that_is_not_of_the_encoding_is_named():
    file = io.BytesIO("t,px\n1,ü\n".encode() + b"2,\xff")
    with pytest.raises(RowFileError, match="line 3: the byte FF in column 3 is not UTF-8"):
        RowFile(file, "rows.csv", ["t"], Conventions(charset=Charset("utf-8")))


def test_full_width_digits_are_numbers_unless_they_are_a_code():
    file = RowFile(io.BytesIO("px,code\n１．５,００７\n2,８".encode()), "rows.csv", [], Conventions())
    schema = [Column(name, file.type_of(name)) for name in file.names]
    assert [row for _, row in file.rows(schema)] == [(1.5, "００７"), (2.0, "８")]
