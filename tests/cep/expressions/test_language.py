import time
from datetime import UTC, datetime, timedelta

import pytest

from cep.expressions.compiler import compile_tree
from cep.expressions.language.parser import parse

NOON = datetime(2026, 3, 8, 12, tzinfo=UTC)
ROW = {
    "one": 1,
    "yes": True,
    "big": 9007199254740993,
    "unsigned": 2**64 - 1,
    "name": "Zürich 東京",
    "at": NOON,
    "iso": "2026-03-08T21:00:00+09:00",
    "blob": b"\x00\x80",
    "order": {"lines": [{"qty": 2}, {"qty": 5}], "not": {"case": 7}},
    "tags": ["a", 1],
    "^data^": {"^class^": "x"},
}

OPERATORS = [
    ("1 + 2 * 3 - -4", 11),
    ("7 / 2", 3),
    ("-7 / 2", -3),
    ("7 / 2.0", 3.5),
    ("-7 MOD 3", -1),
    ("7.5 mod 2", 1.5),
    ("one / 0", None),
    ("one MOD 0.0", None),
    ("12L + .5e1", 17.0),
    ("unsigned - 1", 2**64 - 2),
    ("unsigned + 1", 2.0**64),
    ("1e308 * 10", None),
    ("'n' || one + 1 || yes", "n2true"),
    ("'a' || missing", None),
    ("'it''s' || \"a \"\"b\"\"\" || '\\'", 'it\'sa "b"\\'),
    ("1 /* a\n */ + -- b\n 2 // c", 3),
    ("'--' || '/*' || '//'", "--/*//"),
    ("\ufeff1\u00a0+\r\n1", 2),
    ("big = 9007199254740993", True),
    ("big = 9007199254740992", False),
    ("big = 9007199254740992.0", False),
    ("big > 9007199254740992.0", True),
    ("big IN (9007199254740992.0, 9007199254740992)", False),
    ("one = 1.0", True),
    ("one = 'a'", None),
    ("one != 'a'", None),
    ("yes = 1", None),
    ("yes + 1", None),
    ("-yes", None),
    ("yes IN (1)", None),
    ("one IN (TRUE)", None),
    ("one IN ('a', 1)", True),
    ("one NOT IN (2, NULL)", None),
    ("one NOT IN (2, big)", True),
    ("NOT one", None),
    ("one AND TRUE", None),
    ("one OR TRUE", True),
    ("missing AND FALSE", False),
    ("NULL = NULL", None),
    ("order = order", None),
    ("missing IS NULL AND one IS NOT NULL AND missing IS NOT TRUE AND NOT yes IS FALSE", True),
    ("one BETWEEN 1 AND 1 AND yes", True),
    ("one BETWEEN 'a' AND 0", False),
    ("name LIKE 'Z_rich __'", True),
    ("name LIKE 'z%'", False),
    ("one LIKE '1'", None),
    ("'a\nb' LIKE 'a_b'", True),
    ("'abc' LIKE 'a._'", False),
    ("'100%' LIKE '100!%' ESCAPE '!'", True),
    ("'1000' LIKE '100!%' ESCAPE '!'", False),
    ("name REGEXP_LIKE '\\p{Han}+$'", True),
    ("name NOT REGEXP_LIKE '(?i)ZÜ'", False),
    ("REGEXP_LIKE(name, name || '(')", None),
    ("CASE one WHEN TRUE THEN 'a' WHEN 1.0 THEN 'b' END", "b"),
    ("case when one then 1 when missing then 2 end", None),
]
PATHS = [
    ("order.lines[1].qty", 5),
    ("order.lines[-2].qty", 2),
    ("order.lines[2].qty", None),
    ("order.lines.qty", None),
    ("order.not.case", 7),
    ("order.not[0].case", 7),
    ("order.not[1].case", None),
    ("name.first", None),
    ("`^data^`.`^class^`", "x"),
    ("ONE", None),
]
TIMES = [
    ("TIMESTAMP '2026-03-08 12:00'", NOON),
    ("timestamp '2026-03-08T21:00:00+09:00'", NOON),
    ("TIMESTAMP '2026-03-08 21:00:00 +09:00'", NOON),
    ("TIMESTAMP '2026-03-08 12:00:00 UTC'", NOON),
    ("TIMESTAMP '2026-03-08' + 12 HOURS", NOON),
    ("1 HOUR 30 minutes", timedelta(minutes=90)),
    ("0.000001 SECONDS", timedelta(microseconds=1)),
    ("INTERVAL '3 days 02:30'", timedelta(days=3, minutes=150)),
    ("INTERVAL '-1 day 00:00:01.5'", -timedelta(days=1, seconds=1.5)),
    ("INTERVAL '5' MINUTE", timedelta(minutes=5)),
    ("2 * -1 HOUR / 4", timedelta(minutes=-30)),
    ("90 MINUTES / 1 HOUR", 1.5),
    ("90 MINUTES MOD 1 HOUR", timedelta(minutes=30)),
    ("at - iso", timedelta(0)),
    ("at = iso AND iso = at AND at = '2026-03-08T12:00Z'", True),
    ("iso IN (TIMESTAMP '2026-03-08 12:00') AND at IN ('2026-03-08T13:00+01:00')", True),
    ("at > name", None),
    ("at > 5", None),
    ("at + 1", None),
    ("at + 9000000 DAYS", None),
]
CASTS = [
    ("CAST(' True ' AS BOOLEAN)", True),
    ("CAST(0 AS boolean)", False),
    ("CAST('maybe' AS BOOLEAN)", None),
    ("CAST(-2.9 AS INTEGER)", -2),
    ("CAST(yes AS INTEGER)", 1),
    ("CAST(2147483647 AS INTEGER)", 2**31 - 1),
    ("CAST(2147483648 AS INTEGER)", None),
    ("CAST('9007199254740993' AS LONG)", 9007199254740993),
    ("CAST('-9223372036854775808' AS LONG)", -(2**63)),
    ("CAST(unsigned AS LONG)", None),
    ("CAST('12abc' AS LONG)", None),
    ("CAST('1_0' AS LONG)", None),
    ("CAST(1 SECOND AS LONG)", 1_000_000),
    ("CAST('1e3' AS FLOAT)", 1000.0),
    ("CAST('nan' AS FLOAT)", None),
    ("CAST(5.0 AS STRING)", "5.0"),
    ("CAST(tags AS STRING)", '["a",1]'),
    ("CAST(blob AS STRING)", None),
    ("CAST(CAST(at AS LONG) AS TIMESTAMP)", NOON),
    ("CAST(iso AS TIMESTAMP)", NOON),
    ("CAST(1500 AS INTERVAL)", timedelta(microseconds=1500)),
    ("CAST('2 hours' AS INTERVAL)", timedelta(hours=2)),
    ("CAST('ü' AS BLOB)", b"\xc3\xbc"),
    ("CAST('<a/>' AS XML)", "<a/>"),
    ("CAST('<a>' AS XML)", None),
]
FUNCTIONS = [
    ("LENGTH(name) + length(blob) + Length(tags)", 13),
    ("UPPER(LEFT(name, 2)) || LOWER('Ü') || RIGHT(name, 2) || RIGHT(name, 0)", "ZÜü東京"),
    ("UPPER(one)", None),
    ("SUBSTRING(name, 2.0, 3)", "üri"),
    ("SUBSTR(name, 1.5)", None),
    ("STARTS_WITH(name, 'Zü') AND ENDS_WITH(name, '京')", True),
    ("CONTAINS(name, 'rich') AND CONTAINS(tags, 1) AND CONTAINS(order, 'lines') AND CONTAINS(one, 1)", True),
    ("CONTAINS(tags, TRUE)", False),
    ("SPLIT_PART('a.b.c', '.', 2) || SPLIT_PART('a.b.c', '.', -1)", "bc"),
    ("SPLIT_PART('a.b.c', '.', 4)", None),
    ("CONCAT('a', 1, 2.5)", "a12.5"),
    ("LPAD('7', 4, 'ab') || RPAD('7', 2) || LPAD('abc', 2) || REPEAT('x', 2)", "aba77 abxx"),
    ("REGEXP_EXTRACT(name, 'Z(.)')", "ü"),
    ("REGEXP_EXTRACT(name, 'r.c')", "ric"),
    ("REGEXP_EXTRACT(name, '[0-9]')", None),
    ("HEX(blob)", "0080"),
    ("ABS(-1 HOUR)", timedelta(hours=1)),
    ("ROUND(2.5)", 3.0),
    ("ROUND(-2.675, 2)", -2.68),
    ("ROUND(big, -1)", 9007199254740990),
    ("TRUNC(-2.79, 1)", -2.7),
    ("FLOOR(-1.5) + CEIL(1.2) + CEILING(1)", 1.0),
    ("FLOOR(big)", 9007199254740993),
    ("MOD(7, -3)", 1),
    ("POWER(3, 39)", 3**39),
    ("POWER(2, -1)", 0.5),
    ("POWER(-8, 0.5)", None),
    ("SQRT(16) + EXP(0) + LN(1) + LOG10(100)", 7.0),
    ("LN(0)", None),
    ("CONCAT(YEAR(at), MONTH(at), DAY(at), DAYOFWEEK(at), HOUR(iso))", "202638112"),
    ("MINUTE(at + 61 SECONDS) + SECOND(at + 62 SECONDS) + MICROSECOND(at + 4 MICROSECONDS)", 7),
    ("TIME_FLOOR(at + 299 SECONDS, 5 MINUTES)", NOON),
    ("TO_EPOCH(at)", int(NOON.timestamp())),
    ("FROM_EPOCH(TO_EPOCH(at, 1 MILLISECOND), 1 MILLISECOND)", NOON),
    ("COALESCE(missing, FALSE, 1)", False),
    ("NULLIF(one, TRUE)", 1),
    ("GREATEST(1, 2.5, 2)", 2.5),
    ("LEAST(1, 'a')", None),
    ("TYPEOF(yes) || TYPEOF(missing) || TYPEOF(tags)", "BOOLEANNULLARRAY"),
]
BOUNDED = [
    ("POWER(9, 999999999999)", None),
    ("POWER(-1, 999999999999)", -1),
    ("REPEAT(name, 999999999999)", None),
    ("LPAD(name, 999999999999)", None),
    ("REPLACE(REPEAT('a', 1000000), 'a', REPEAT('a', 1000000))", None),
    ("REPEAT('a', 1000000) || 'a'", None),
    ("ROUND(1.5, 999999999999)", 1.5),
    ("CAST('1e9999' AS LONG)", None),
    ("REPEAT('a', 5000) LIKE REPEAT('%a', 50) || '%b'", False),
    ("REPEAT('a', 5000) REGEXP_LIKE '(a+)+b'", False),
]


@pytest.mark.parametrize(("text", "expected"), OPERATORS + PATHS + TIMES + CASTS + FUNCTIONS + BOUNDED)
def test_value(compiled, text, expected):
    value = compiled(text)(ROW)
    assert (value, type(value)) == (expected, type(expected))


EVERYDAY_WORDS = (
    "count time end second seconds day type order in is like between mod as escape then else cast "
    "timestamp interval string length select from where notes android nullable index größe 東京"
)


@pytest.mark.parametrize("word", EVERYDAY_WORDS.split())
def test_everyday_word_is_a_field_name(compiled, word):
    text = (
        f"{word} IN ({word}) AND CASE {word} WHEN {word} THEN {word} ELSE {word} END = CAST({word} AS LONG)"
    )
    assert compiled(text)({word: 3}) is True


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(" OR ".join(f"a = {n}" for n in range(3000)), True, id="or"),
        pytest.param(" AND ".join(["(a > 0)"] * 3000), True, id="and"),
        pytest.param(" + ".join(["a"] * 3000), 3000 * 2999, id="sum"),
        pytest.param(f"a IN ({', '.join(map(str, range(3000)))})", True, id="in"),
        pytest.param(f"CASE a {' '.join(f'WHEN {n} THEN -{n}' for n in range(3000))} END", -2999, id="case"),
    ],
)
def test_long_flat_expression_is_not_nesting(compiled, text, expected):
    assert compiled(text)({"a": 2999}) == expected


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be changed on this system")
def test_the_machines_zone_does_not_matter(compiled, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        value = compiled("TIMESTAMP '2026-03-08 12:00' = at AND HOUR(at) = 12")(ROW)
    time.tzset()
    assert value is True


def test_the_caller_says_how_a_row_is_read():
    columns = {("price",): 0, ("q", "qty"): 1}
    total = compile_tree(parse("price * q.qty"), lambda node: lambda row: row[columns[node.parts]])
    assert total((2.5, 4)) == 10.0


def test_trees_are_equal_when_they_mean_the_same():
    assert parse("lower(a)<>1") == parse("( LOWER( `a` ) != 1 ) -- note")
    assert len({parse("1"), parse("1.0"), parse("TRUE")}) == 3
