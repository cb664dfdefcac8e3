"""Generated expressions and rows, kept to where the language and SQLite agree by design."""

import sqlite3
from contextlib import closing
from functools import cache

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

# Small enough that no product leaves 64 bits. Quarters are exact as floats.
INTEGERS = st.integers(-9, 9)
FLOATS = st.integers(-20, 20).map(lambda quarters: quarters / 4)
TEXTS = st.text("abA %_'.ü\n", max_size=4)
EDGES = [2**53, 2**53 + 1, 2.0**53, 2**63 - 1, 2.0**63, -(2**63), -(2.0**63), -(2**53) - 1]
COLUMNS = {
    "i": INTEGERS,
    "j": INTEGERS,
    "f": FLOATS,
    "s": TEXTS,
    "t": TEXTS,
    "b": st.booleans(),
    "e": st.sampled_from(EDGES),
}
LEAVES = {
    "int": st.sampled_from("ij") | INTEGERS.map(str),
    "num": st.sampled_from("ijf") | FLOATS.map(str),
    "text": st.sampled_from("st") | TEXTS.map(lambda text: "'" + text.replace("'", "''") + "'"),
    "bool": st.sampled_from(["b", "b", "TRUE", "FALSE"]),
    "edge": st.just("e") | st.sampled_from(EDGES).map(repr),
}
COMPARISONS = ["=", "!=", "<>", "<", "<=", ">", ">="]


def choices(kind):
    return [
        f"CASE WHEN {{bool}} THEN {{{kind}}} WHEN {{bool}} THEN {{{kind}}} ELSE {{{kind}}} END",
        f"CASE {{num}} WHEN {{num}} THEN {{{kind}}} END",
        f"COALESCE({{{kind}}}, {{{kind}}}, {{{kind}}})",
        f"IFNULL({{{kind}}}, {{{kind}}})",
        f"NULLIF({{{kind}}}, {{{kind}}})",
        f"({{{kind}}})",
    ]


def predicates(kind):
    value = f"{{{kind}}}"
    return [
        *(f"{value} {operator} {value}" for operator in COMPARISONS),
        *(f"{value} {word}IN ({value}, {value}, {value})" for word in ("", "NOT ")),
        *(f"{value} {word}BETWEEN {value} AND {value}" for word in ("", "NOT ")),
        *(f"{value} IS {word}NULL" for word in ("", "NOT ")),
    ]


# Most forms have no parentheses, so that precedence is checked too.
FORMS = {
    "int": [
        *(f"{{int}} {operator} {{int}}" for operator in ("+", "-", "*", "/", "MOD")),
        *("- {int}", "ABS({int})", "SIGN({num})", "LENGTH({text})", "INSTR({text}, {text})"),
        *("CAST({num} AS INTEGER)", "CAST({bool} AS INTEGER)", "GREATEST({int}, {int})"),
        *choices("int"),
    ],
    "num": [
        *(f"{{num}} {operator} {{num}}" for operator in "+-*/"),
        *("({int})", "- {num}", "ABS({num})", "CAST({num} AS FLOAT)", "ROUND(f, 1)"),
        *choices("num"),
    ],
    "text": [
        *("{text} || {text}", "{text} || ({int})", "CAST({int} AS STRING)", "LEAST({text}, {text})"),
        *("SUBSTR({text}, {int})", "SUBSTR({text}, {int}, ABS({int}))", "REPLACE({text}, {text}, 'x')"),
        *(f"{name}({{text}}, {{text}})" for name in ("TRIM", "LTRIM", "RTRIM")),
        *choices("text"),
    ],
    "bool": [
        *["{bool} AND {bool}", "{bool} OR {bool}", "NOT {bool}"] * 6,
        *["{text} LIKE {text}", "{text} NOT LIKE {text}", "{text} LIKE {text} || 'a' ESCAPE '.'"] * 2,
        *("({bool}) = ({bool})", "({bool}) IS TRUE", "({bool}) IS NOT FALSE"),
        *predicates("num"),
        *predicates("text"),
        *predicates("edge"),
        *choices("bool"),
    ],
    "edge": ["{edge}"],
}
SQLITE_SPELLING = {" MOD ": " % ", "AS STRING": "AS TEXT", "GREATEST": "MAX", "LEAST": "MIN"}


@cache
def expressions(kind, depth):
    leaf = st.sampled_from([LEAVES[kind]] * 9 + [st.just("NULL")]).flatmap(lambda leaves: leaves)
    if not depth:
        return leaf

    @st.composite
    def compound(draw):
        class Operands(dict):
            def __missing__(self, operand_kind):
                return draw(expressions(operand_kind, draw(st.integers(0, depth - 1))))

        return draw(st.sampled_from(FORMS[kind])).format_map(Operands())

    return compound()


ROWS = st.lists(
    st.fixed_dictionaries({name: values | st.none() for name, values in COLUMNS.items()}),
    min_size=4,
    max_size=4,
)


@pytest.fixture(scope="module")
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA case_sensitive_like = ON")
        yield connection


@pytest.mark.parametrize("kind", ["bool", "int", "num", "text"])
@settings(derandomize=True, max_examples=100, deadline=None, database=None, suppress_health_check=HealthCheck)
@given(data=st.data(), rows=ROWS)
def test_agrees_with_sqlite(compiled, sqlite, kind, data, rows):
    text = sql = data.draw(expressions(kind, 3))
    for ours, theirs in SQLITE_SPELLING.items():
        sql = sql.replace(ours, theirs)
    columns = ", ".join(f":{name} AS {name}" for name in COLUMNS)
    evaluate = compiled(text)
    for row in rows:
        (expected,) = sqlite.execute(f"SELECT {sql} FROM (SELECT {columns})", row).fetchone()
        if kind == "bool" and expected is not None:
            expected = bool(expected)
        value = evaluate(row)
        assert (value, type(value)) == (expected, type(expected))
