import pytest

from cep.ccl import StreamShape, parse_program, plan_select
from cep.ccl.plans.renames import renamed_program, renamed_shape
from cep.columns import Column, ColumnType
from cep.expressions.renames import renamed_expression


def shape(*names):
    return StreamShape(tuple(Column(name, ColumnType.LONG) for name in names))


BEFORE = {"S": shape("id", "a", "b"), "R": shape("id", "x"), "T": shape("id", "a", "b"), "U": shape("a")}


def rewrite(text, defines=(), **new_names):
    after = {name: renamed_shape(each, new_names.get(name, {})) for name, each in BEFORE.items()}
    return renamed_program(text, BEFORE, after, new_names, defines), after


@pytest.mark.parametrize(
    ("text", "new_names", "expected"),
    [
        (
            "select  a /* a */, 'a' AS c\nfrom S where NOT(a>1)",
            {"a": "v"},
            "select  v AS a /* a */, 'a' AS c\nfrom S where NOT(v>1)",
        ),
        ("SELECT a, b FROM S", {"a": "b", "b": "a"}, "SELECT b AS a, a AS b FROM S"),
        (
            "SELECT GETTIMESTAMP(a), RATE(a) AS r FROM S a",
            {"a": "v"},
            "SELECT GETTIMESTAMP(a), RATE(v) AS r FROM S a",
        ),
        ("SELECT a + b FROM S", {"a": "b", "b": "c"}, "SELECT b + c FROM S"),
        ("SELECT (a) FROM S", {"a": "from"}, "SELECT (`from`) AS a FROM S"),
        (
            "SELECT SUM(a) FROM S KEEP 5 ROWS PER a GROUP BY a",
            {"a": "my v"},
            "SELECT SUM(`my v`) AS sum_a FROM S KEEP 5 ROWS PER `my v` GROUP BY `my v`",
        ),
        (
            "SELECT id, SUM(a) + 1 AS v FROM S KEEP 1 HOUR GROUP BY id HAVING v * 2 > 3",
            {"a": "v"},
            "SELECT id, SUM(v) + 1 AS v FROM S KEEP 1 HOUR GROUP BY id HAVING (SUM(v) + 1) * 2 > 3",
        ),
        (
            "SELECT a, x FROM S, R KEEP LAST WHERE S.id = R.id",
            {"a": "x", "id": "k"},
            "SELECT S.x AS a, R.x AS x FROM S, R KEEP LAST WHERE S.k = R.id",
        ),
        (
            "SELECT p.a FROM S p, S q MATCHING [1 SECOND: p, !q] ON p.a = q.a",
            {"a": "v"},
            "SELECT p.v AS a FROM S p, S q MATCHING [1 SECOND: p, !q] ON p.v = q.v",
        ),
        ("INSERT INTO U SELECT * FROM S", {"a": "v"}, "INSERT INTO U SELECT v AS a FROM S"),
        ("INSERT INTO U SELECT * FROM S", {"b": "v"}, "INSERT INTO U SELECT * FROM S"),
        ("INSERT INTO T SELECT * FROM S", {"a": "v"}, "INSERT INTO T SELECT id, v AS a, b FROM S"),
    ],
)
def test_statement_computes_and_names_what_it_did(text, new_names, expected):
    rewritten, after = rewrite(text, S=new_names)
    assert rewritten == (expected, {})
    old, new = plan_select(parse_program(text)[0], BEFORE), plan_select(parse_program(expected)[0], after)
    assert (new.columns, new.fingerprint) == (old.columns, old.fingerprint)


def test_renaming_back_gives_the_text_back():
    text = "SELECT a, MAX(a), a * 2 AS twice FROM S KEEP 1 HOUR GROUP BY a"
    rewritten, after = rewrite(text, S={"a": "v"})
    assert renamed_program(rewritten.text, after, BEFORE, {"S": {"v": "a"}}).text == text


def test_star_passes_a_name_on_to_the_stream_that_it_defines():
    text = "INSERT INTO T SELECT * FROM S"
    assert rewrite(text, ["T"], S={"a": "b", "b": "a"})[0] == (text, {"T": {"a": "b", "b": "a"}})


def test_results_follow_the_columns_of_their_target():
    text = "INSERT INTO T SELECT id, x AS a FROM R; INSERT INTO T SELECT b FROM S"
    assert rewrite(text, T={"a": "v", "b": "w"})[0].text == text.replace("AS a", "AS v").replace(
        "b", "b AS w"
    )


def test_create_follows_too():
    text = "CREATE WINDOW S SCHEMA (id LONG, a LONG, b LONG) KEEP LAST PER a"
    assert rewrite(text, S={"a": "v"})[0].text == text.replace(" a", " v")


def test_expression_keeps_its_text_and_the_rest_of_a_path():
    assert (
        renamed_expression("NOT(a) AND  b.a = 'a'", {"a": "b", "b": "null"}) == "NOT(b) AND  `null`.a = 'a'"
    )
