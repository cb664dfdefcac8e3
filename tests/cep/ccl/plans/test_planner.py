import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from cep.ccl import CclError, ccl_vocabulary, check_keep, parse_program
from cep.columns import Column, ColumnType
from cep.expressions.functions import FUNCTIONS
from tests.cep.ccl.driver import STREAMS, plan, play

TYPED = "CREATE STREAM S SCHEMA (i INTEGER, n LONG, x FLOAT, s STRING, t TIMESTAMP, d INTERVAL);"
ROW = (7, 2**62, 1.5, "abc", datetime(2026, 3, 8, tzinfo=UTC), timedelta(seconds=1))
HOLDS = {
    "boolean": bool,
    "long": int,
    "float": float,
    "string": str,
    "timestamp": datetime,
    "interval": timedelta,
}


def result(query, streams=TYPED):
    return play(plan(query, streams), [(0, "S", *ROW)], 0)[0][1:]


def test_statements_know_their_place_and_names():
    text = "\ufeff-- a; b\ncreate window W schema (k string) keep last per k;;\n insert into T select ';' from W w, A a"
    window, select = parse_program(text)
    assert (window.name, window.shape.keep) == ("W", "keep last per k")
    assert window.shape.columns == (Column("k", ColumnType.STRING),)
    assert (select.target, select.sources, select.line) == ("T", ("W", "A"), 3)
    assert text[select.start : select.end] == select.text == "insert into T select ';' from W w, A a"
    assert parse_program(" /* nothing */ ") == []


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("SELECT *, x + 1, UPPER(k) FROM A", "k x column_3 upper_k"),
        (
            "SELECT COUNT(*), count(distinct k), SUM(x), SUM(x), MAX(x) AS `a b` FROM A",
            "count count_distinct_k sum_x sum_x_2 a b",
        ),
        ("SELECT * FROM A KEEP LAST, B AS b", "A_k A_x b_k b_x"),
        ("SELECT B.*, A.x AS y FROM A KEEP LAST, B", "k x y"),
        ("SELECT * FROM A, B MATCHING [1 SECOND: A, !B]", "k x"),
    ],
)
def test_column_names(query, names):
    assert " ".join(column.name for column in plan(query).columns) == names


def test_a_column_that_resembles_a_keyword_can_be_counted():
    assert plan("SELECT COUNT(DISTINCT groups) FROM S", "CREATE STREAM S SCHEMA (groups LONG);").columns


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("SELECT 1 FROM " + ", ".join(f"A a{n} KEEP LAST" for n in range(17)), "at most 16 sources"),
        ("SELECT 1 FROM A, B MATCHING [1 DAY: A, B] ON A.k" + " = B.k" * 101, "at most 100 equalities"),
        (f"SELECT x{'+x' * 400} AS y FROM A HAVING y{'+y' * 400} > 0", "too long"),
    ],
    ids=["sources", "equalities", "aliases"],
)
def test_an_oversized_query_is_refused(query, advice):
    with pytest.raises(CclError, match=advice):
        plan(query)


def test_keywords_can_name_columns():
    streams = "CREATE STREAM S SCHEMA (from LONG, order LONG, group LONG, output LONG, last LONG, on LONG);"
    query = "SELECT from, S.order + group AS limit, `output` FROM S WHERE from > 1 AND output LIKE 'a%' GROUP BY group"
    assert result(query, streams) == (7, 2**62 + 1.5, "abc")


@pytest.mark.parametrize(
    ("item", "kind", "value"),
    [
        ("i", "integer", 7),
        ("i / 2", "long", 3),
        ("n * 2", "long", None),
        ("n * n", "long", None),
        ("-x", "float", -1.5),
        ("CASE WHEN i > 1 THEN 1 ELSE 0.5 END", "float", 1.0),
        ("CASE s WHEN 'abc' THEN d END", "interval", timedelta(seconds=1)),
        ("COALESCE(NULL, i, n)", "long", 7),
        ("POWER(i, 2)", "float", 49.0),
        ("t - t + d * 2", "interval", timedelta(seconds=2)),
        ("d * 1e13", "interval", None),
        ("s || i", "string", "abc7"),
        ("s = i", "boolean", None),
        ("NULL", "string", None),
        ("SUM(i)", "long", 7),
        ("AVG(i)", "float", 7.0),
        ("MIN(i)", "integer", 7),
        ("PERCENTILE(i, 50)", "float", 7.0),
    ],
)
def test_values_fit_the_inferred_type(item, kind, value):
    query = f"SELECT {item} FROM S"
    assert plan(query, TYPED).columns[0].type == kind
    assert repr(result(query)) == repr((value,))


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_every_function_gives_its_inferred_type(function):
    columns = {"number": "x", "exponent": "i", "divisor": "i", "amount": "d", "time": "t", "interval": "d"}
    columns |= dict.fromkeys(("start", "count", "digits", "position"), "1")
    arguments = [columns.get(name, "s") for name in function.parameters[: function.required]]
    query = f"SELECT {function.name}({', '.join(arguments)}) FROM S".replace("NULLIF(s, s)", "NULLIF(s, '')")
    assert type(result(query)[0]) is HOLDS[plan(query, TYPED).columns[0].type]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        pytest.param("s AS c, i AS a", (7.0, None, "abc"), id="by-name"),
        pytest.param("x, i", (1.5, 7, None), id="by-position"),
        pytest.param("NULL, n", (None, None, None), id="overflow"),
    ],
)
def test_an_existing_target_gives_the_columns(items, expected):
    streams = TYPED + "CREATE OUTPUT STREAM T SCHEMA (a FLOAT, b INTEGER, c STRING);"
    assert repr(result(f"INSERT INTO T SELECT {items} FROM S", streams)) == repr(expected)


def test_key_columns_are_the_selected_keys():
    assert plan("SELECT UPPER(k) AS key, x, COUNT(*) FROM A GROUP BY key").key_columns == ("key",)
    assert plan("INSERT INTO B SELECT A.k AS name, SUM(x) FROM A GROUP BY k").key_columns == ("k",)


def test_the_fingerprint_follows_the_meaning():
    query = "SELECT k, SUM(x) FROM A KEEP 60 SECONDS WHERE x > 1 GROUP BY k OUTPUT EVERY 1 SECOND"
    respelt = (
        "select a.k,sum((x)) as s from A a keep 1 minute /**/ where x>1 group by k output every 1 second;"
    )
    assert plan(query).fingerprint == plan(respelt).fingerprint
    changes = [
        ("SUM", "AVG"),
        ("60", "EVERY 60"),
        ("> 1", "> 2"),
        ("M A", "M B"),
        ("PUT", "PUT ALL"),
        ("k, ", ""),
    ]
    plans = [plan(query), plan(query, STREAMS.replace("FLOAT", "LONG"))]
    plans += [plan(query.replace(*change)) for change in changes]
    assert len({each.fingerprint for each in plans}) == len(plans)


@pytest.mark.parametrize(
    ("query", "place", "advice"),
    [
        ("SELECT * FROM two", "two", "did you mean Two?"),
        ("SELECT K FROM A", "K", "did you mean k?"),
        ("SELECT z.k FROM A", "z.k", "no source z"),
        ("SELECT A.k FROM A AS a", "A.k", "named a here"),
        ("SELECT k FROM A KEEP LAST, B", "k", "A.k or B.k"),
        ("SELECT k.part FROM A", "k.part", "no parts"),
        ("SELECT $size FROM A", "$size", "column for it"),
        ("SELEC * FROM A", "SELEC", "write SELECT"),
        ("SELECT k FORM A", "FORM", "write FROM"),
        ("SELECT k, FROM A", "FROM", "a column or another value"),
        ("SELECT k", "k", "add FROM"),
        ("SELECT k FROM A WEHRE x > 1", "WEHRE", "write WHERE"),
        ("SELECT k FROM A WHERE x == 1", "==", "write = to compare"),
        ("SELECT k FROM A WHERE x > 1 k", "k", "cannot follow"),
        ("SELECT k FROM A WHERE x > )", ")", "missing"),
        ("SELECT k FROM A WHERE (x > 1 GROUP BY k", "(", "not closed"),
        ("SELECT 'k FROM A", "'", "not closed"),
        ("SELECT k FROM A GROUP BY k WHERE x > 1", "WHERE", "in the order"),
        ("SELECT k FROM A SELECT k FROM B", "SELECT", "semicolon"),
        ("SELECT k FROM A KEEP 5 SECS", "SECS", "SECONDS"),
        ("SELECT k FROM A KEEP 0 SECONDS", "0 SECONDS", "too short"),
        ("SELECT k FROM A KEEP 1.5 ROWS", "1.5", "whole number"),
        ("SELECT k FROM A KEEP LAST PER q", "q", "no column q"),
        ("SELECT k FROM Two KEEP LAST", "Two", "window already"),
        ("SELECT k FROM A WHERE x", "x", "takes a condition"),
        ("SELECT k FROM A WHERE x > 'high'", "x > 'high'", "never true"),
        ("SELECT k FROM A WHERE SUM(x) > 1", "SUM(x)", "HAVING"),
        ("SELECT k FROM A GROUP BY 1", "1", "column's name"),
        ("SELECT k + k FROM A", "k + k", "||"),
        ("SELECT COALESCE(k, x) FROM A", "COALESCE(k, x)", "FLOAT and STRING"),
        ("SELECT SUM(k) FROM A", "k", "does not take STRING"),
        ("SELECT SUM(MAX(x)) FROM A", "MAX(x)", "inside SUM"),
        ("SELECT SUM(DISTINCT x) FROM A", "SUM(DISTINCT x)", "only COUNT"),
        ("SELECT AVERAGE(x) FROM A", "AVERAGE(x)", "AVG(amount)"),
        ("SELECT STDEV(x) FROM A", "STDEV(x)", "STDDEV(number)"),
        ("SELECT NOW() FROM A", "NOW()", "$time"),
        ("SELECT PERCENTILE(x) FROM A", "PERCENTILE(x)", "PERCENTILE(amount, 95)"),
        ("SELECT PERCENTILE(x, 101) FROM A", "101", "0 to 100"),
        ("SELECT PERCENTILE(x, 1) FROM A", "1", "percentage or a fraction"),
        ("SELECT k AS a, x AS a FROM A", "a", "two columns"),
        ("SELECT A.k FROM A, B", "B", "never meet"),
        ("SELECT 1 FROM A KEEP LAST, A", "A", "own name"),
        ("INSERT INTO A SELECT * FROM A", "A", "own input"),
        ("INSERT INTO B SELECT x AS y FROM A", "x", "CAST(a AS STRING)"),
        ("INSERT INTO B SELECT k, x, 3 FROM A", "3", "B has 2"),
        ("SELECT B.k FROM A, B MATCHING [1 SECOND: A, !B]", "B.k", "absent"),
        ("SELECT 1 FROM A, B MATCHING [1 SECOND: !A, B]", "A", "begin with an absence"),
        ("SELECT 1 FROM A, B MATCHING [1 SECOND: A]", "B", "not in the pattern"),
        ("SELECT 1 FROM A MATCHING [1 SECOND: A, A]", "A", "twice"),
        ("SELECT 1 FROM A, B MATCHING [1 SECOND: A, B] ON A.x > B.x", "A.x > B.x", "equalities"),
        ("SELECT 1 FROM A, B MATCHING [1 SECOND: A, B] ON A.k = B.x", "A.k = B.x", "never equals"),
        ("SELECT 1 FROM A, B, C MATCHING [1 SECOND: A, !B, C] ON B.k = C.k", "B.k", "before it"),
        ("CREATE STREAM T SCHEMA (a INT)", "INT", "use INTEGER"),
        ("CREATE STREAM T SCHEMA (a LONG, a LONG)", "a", "two columns"),
        ("CREATE WINDOW T SCHEMA (a LONG) KEEP LAST PER b", "b", "no column b"),
    ],
)
def test_a_mistake_has_a_place_and_a_fix(query, place, advice):
    with pytest.raises(CclError) as raised:
        plan(query)
    error = raised.value
    assert advice in str(error)
    assert (STREAMS + query)[error.start : error.end] == place
    assert error.line == STREAMS.count("\n") + 1


@pytest.mark.parametrize(
    ("query", "construct"),
    [
        ("SELECT * FROM A LEFT OUTER JOIN B ON A.k = B.k", "LEFT OUTER JOIN"),
        ("SELECT * FROM A a KEEP LAST JOIN B b ON a.k = b.k", "JOIN"),
        ("SELECT * FROM A WHERE x > 1 order by x", "ORDER BY"),
        ("SELECT * FROM A LIMIT 5", "LIMIT"),
        ("SELECT * FROM A UNION SELECT * FROM B", "UNION"),
        ("SELECT DISTINCT k FROM A", "SELECT DISTINCT"),
        ("SELECT * FROM (SELECT * FROM A) AS a", "a subquery"),
        ("SELECT * FROM A WHERE k IN (SELECT k FROM B)", "a subquery"),
        ("SELECT SUM(x) OVER (ROWS 5) FROM A", "OVER"),
        ("SELECT PREV(x) FROM A", "PREV"),
        ("CREATE VARIABLE LONG n = 0", "CREATE VARIABLE"),
        ("CREATE SCHEMA T (a LONG)", "CREATE SCHEMA"),
        ("CREATE STREAM T SCHEMA Other", "a named schema"),
        ("ATTACH INPUT ADAPTER a TYPE T TO STREAM A", "ATTACH ADAPTER"),
        ("INSERT INTO A VALUES ('a', 1)", "VALUES"),
        ("INSERT INTO B (k) SELECT k FROM A", "a column list after INSERT INTO"),
        ("INSERT WHEN x > 1 THEN B SELECT * FROM A", "INSERT WHEN"),
        ("ON A DELETE FROM Two", "an ON statement"),
        ("SELECT * FROM A KEEP 3 LARGEST ROWS BY x", "KEEP 3 LARGEST"),
        ("SELECT * FROM A KEEP LARGEST BY x", "KEEP LARGEST"),
        ("SELECT * FROM A KEEP UNTIL '17:00'", "KEEP UNTIL"),
        ("SELECT * FROM A KEEP ALL", "KEEP ALL"),
        ("SELECT * FROM A KEEP 3 ROWS KEEP 1 SECOND", "a second KEEP clause"),
        ("SELECT * FROM A OUTPUT AFTER 1 SECOND", "OUTPUT AFTER"),
        ("SELECT * FROM A OUTPUT EVERY 5 ROWS", "OUTPUT EVERY 5 ROWS"),
        ("SELECT * FROM A OUTPUT EVERY 5 SECONDS PER k", "PER after OUTPUT"),
        ("SELECT * FROM A, B MATCHING [1 SECOND: A && B]", "&& in a pattern"),
        ("SELECT * FROM A, B MATCHING [1 SECOND: A || B]", "|| in a pattern"),
        ("SELECT * FROM A, B MATCHING [1 SECOND: A, [1 SECOND: B]]", "a nested pattern"),
    ],
)
def test_other_ccl_is_refused_by_name(query, construct):
    with pytest.raises(CclError, match=f"^{re.escape(construct)} is not supported; "):
        plan(query)


def test_a_query_with_any_token_missing_or_moved_is_planned_or_refused():
    queries = [
        "INSERT INTO C SELECT a . k , PERCENTILE ( B . x , 5 ) AS x FROM A AS a KEEP EVERY 2 ROWS PER k , B "
        "WHERE a . k = B . k GROUP BY a . k HAVING COUNT ( * ) > 1 OUTPUT ALL EVERY 1 DAY OFFSET BY 1 HOUR",
        "CREATE WINDOW W SCHEMA ( k STRING ) KEEP LAST ; "
        "SELECT A . * FROM A , W MATCHING ONCE [ 1 DAY : A , ! W ] ON A . k = W . k OUTPUT FIRST WITHIN 1 DAY",
    ]
    for words in map(str.split, queries):
        for at in range(len(words)):
            for tail in ([], words[at + 1 :], [*words[at + 1 : at + 2], words[at], *words[at + 2 :]]):
                text = STREAMS + " ".join(words[:at] + tail)
                try:
                    if hasattr(parse_program(text)[-1], "sources"):
                        plan(text, streams="")
                    place = None
                except CclError as error:
                    place = text[error.start : error.end]
                assert place != "", text


def test_a_standing_keep_clause_is_checked():
    columns = (Column("a", ColumnType.LONG), Column("b", ColumnType.LONG))
    check_keep("keep 1 hour 30 minutes per a, b", columns)
    for keep, advice in [("", "needs a KEEP"), ("5 ROWS", "write KEEP"), ("KEEP LAST PER c", "no column c")]:
        with pytest.raises(CclError, match=advice):
            check_keep(keep, columns)


def test_the_vocabulary_has_each_word_once_and_no_variables():
    names = [word.name for word in ccl_vocabulary()]
    assert len(names) == len(set(names))
    assert {"MATCHING", "PERCENTILE", "FLOAT", "LOWER", "SECONDS"} <= set(names)
    assert "$subject" not in names


def test_the_manual_s_examples_plan():
    manual = (Path(__file__).parents[4] / "docs/queries.md").read_text()
    program = "".join(re.findall(r"```sql\n(.*?)```", manual, re.DOTALL))
    selects = [each for each in parse_program(program) if hasattr(each, "sources")]
    assert len([plan(program[: select.end], streams="") for select in selects]) >= 5
