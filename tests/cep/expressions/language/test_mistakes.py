import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.limits import MAX_NESTING
from bus.message import Message
from cep.expressions import ExpressionError, MessageExpression, vocabulary
from cep.expressions.language.parser import MAX_EXPRESSION_CHARACTERS


def refusal(text):
    with pytest.raises(ExpressionError) as caught:
        MessageExpression(text)
    return caught.value


@pytest.mark.parametrize(
    ("text", "marked", "advice"),
    [
        ("", "", "empty"),
        ("a == 1", "==", "write = to compare"),
        ("a !== 1", "!==", "write !="),
        ("a => 1", "=>", "write >="),
        ("a =~ 'x'", "=~", "REGEXP_LIKE"),
        ("a = 1 && b = 2", "&&", "write AND"),
        ("a = 1 || b = 2", "=", "write OR"),
        ("!a", "!", "write NOT"),
        ("a % 2", "%", "MOD"),
        ("a ** 2", "**", "POWER"),
        ("a->b", "->", "dot"),
        ("1 < a < 5", "<", "BETWEEN"),
        ("東京 = 'it''s", "'it''s", "not closed"),
        ('a = "x', '"x', "not closed"),
        ("`a = 1", "`a = 1", "not closed"),
        ("a = 'it\\'s'", "s", "backslash"),
        ("a = ‘x’", "‘", "straight quote"),
        ("a /* b", "/*", "*/"),
        ("(a + (b)", "(", "not closed"),
        ("a)", ")", "closes nothing"),
        ("a >", ">", "add a value"),
        ("a = 1 AND", "AND", "add a value"),
        ("a = AND b", "AND", "a value is missing"),
        ("a = 1 OR OR (b)", "OR", "a value is missing"),
        ("a IN ()", ")", "a value is missing"),
        ("a IN [1, 2]", "[", "parentheses"),
        ("a IS 5", "5", "IS takes NULL"),
        ("a NOT NULL", "NULL", "IS NOT NULL"),
        ("a BETWEEN (b AND c)", ")", "joined by AND"),
        ("a BETWEEN 1 OR 5", "OR", "joined by AND"),
        ("a BETWEEN 1 AND 5 b", "b", "add an operator"),
        ("CASE WHEN a THEN 1", "CASE", "END"),
        ("case = 1", "case", "`case`"),
        ("not.x", "not", "`not`"),
        ("a = 1 ADN b = 2", "ADN", "AND"),
        ("a LIEK 'x'", "LIEK", "LIKE"),
        ("a ILIKE 'x'", "ILIKE", "LOWER"),
        ("a order", "order", "add an operator"),
        ("city = New York", "York", "text in quotes"),
        ("city 'Bern'", "city 'Bern'", "operator"),
        ("WHERE a = 1", "WHERE", "leave out"),
        ("a = 1, b = 2", ",", "AND"),
        ("lines.0", "0", "[0]"),
        ("a['b']", "'b'", "`odd name`"),
        ("a:b = 1", ":", "backticks"),
        ("@id = 1", "@id", "`@id`"),
        ("wait > 5 ms", "ms", "5 SECONDS"),
        ("wait > 1 HOUR 30", "30", "needs a unit"),
        ("INTERVAL 5 MINUTES", "INTERVAL", "leave out"),
        ("INTERVAL 'soon'", "'soon'", "not an interval"),
        ("1e30 DAYS", "1e30 DAYS", "too long"),
        ("a > 1e999", "1e999", "too large"),
        ("TIMESTAMP '03/08/2026'", "'03/08/2026'", "year first"),
        ("DATE '2026-03-08'", "DATE", "TIMESTAMP"),
        ("$time > 2026-03-08T15:04:05Z", "2026-03-08T15:04:05Z", "in quotes"),
        ("$time > 2026-03-08", "2026-03-08", "in quotes"),
        ("$time > '2026-03-08 15:04'", "'2026-03-08 15:04'", "+09:00"),
        ("$time > '2026-03-08'", "'2026-03-08'", "2026-03-08T00:00Z"),
        ("$time BETWEEN '2026-03-08T15:04Z' AND 'noon'", "'noon'", "ISO 8601"),
        ("lenght(a) > 1", "lenght(a)", "did you mean LENGTH(value)"),
        ("zzz(a)", "zzz(a)", "use one of ABS"),
        ("$time > now()", "now()", "never read the clock"),
        ("max(a, b)", "max(a, b)", "GREATEST"),
        ("count(*)", "count", "many rows"),
        ("1 + SUBSTR(a)", "SUBSTR(a)", "takes 2 or 3 arguments, not 1; write SUBSTR(text, start[, count])"),
        ("LOWER(a, b)", "LOWER(a, b)", "takes 1 argument, not 2"),
        ("LEAST(a)", "LEAST(a)", "takes 2 to 100 arguments"),
        ("CAST(a AS double)", "double", "use FLOAT"),
        ("CAST(a, 'x')", "CAST(a, 'x')", "AS"),
        ("$subjet = 'a'", "$subjet", "did you mean $subject"),
        ("$header.hop", "$header.hop", "did you mean $headers"),
        ("$price", "$price", "without $"),
        ("$.price", "$", "needs no $"),
        ("$subject[1]", "$subject[1]", "SPLIT_PART"),
        ("a REGEXP_LIKE '(x'", "'(x'", "close it"),
        ("REGEXP_EXTRACT(a, '(?=x)')", "'(?=x)'", "look-ahead"),
        ("a LIKE 'x!' ESCAPE '!'", "'x!'", "write !!"),
        ("a LIKE 'x' ESCAPE 'ab'", "'ab'", "one character"),
        pytest.param(" OR ".join(["a REGEXP_LIKE 'x'"] * 101), "a REGEXP_LIKE 'x'", "with |", id="regexes"),
    ],
)
def test_mistake_is_marked_and_explained(text, marked, advice):
    error = refusal(text)
    assert advice in str(error)
    assert text[error.start : error.end] == marked


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("(", ")"), ("NOT ", ""), ("- ", ""), ("ABS(", ")"), ("(1 + ", ")"), ("CASE WHEN b THEN ", " END")],
)
def test_nesting_works_up_to_the_limit_and_is_refused_at_once_past_it(compiled, opening, closing):
    def nested(depth):
        return opening * depth + "a" + closing * depth

    assert compiled(nested(MAX_NESTING))({"a": True if opening == "NOT " else 1, "b": True})
    assert "BUSBOARD_MAX_NESTING" in str(refusal(nested(MAX_NESTING + 1)))
    assert refusal(nested(4000)).end <= len(opening) * (MAX_NESTING + 2)


def test_overlong_expression_is_refused():
    assert "BUSBOARD_MAX_EXPRESSION_CHARACTERS" in str(refusal("a" * (MAX_EXPRESSION_CHARACTERS + 1)))


PIECES = [
    *(word.name for word in vocabulary() if word.kind != "function"),
    *"(()),.[]=<+-*/'`aab11",
    *("||", "2.5", "'x'", "''", "LOWER", "MOD", "REGEXP_LIKE"),
]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map(" ".join) | st.text(st.characters(), max_size=8))
def test_any_text_compiles_or_gets_an_error_inside_it(text):
    try:
        expression = MessageExpression(text)
    except ExpressionError as error:
        span = (error.start, error.end)
    else:
        expression.evaluate(Message("a", b'{"a":1}'))
        return
    assert 0 <= span[0] <= span[1] <= len(text)
