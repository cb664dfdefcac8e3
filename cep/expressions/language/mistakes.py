"""Says what is wrong, and how to mend it, where the parser could go no further."""

import re
from collections.abc import Sequence

from lark import Token

from cep.expressions.errors import ExpressionError, closest, shortened
from cep.expressions.language.builder import missing_before
from cep.expressions.paths import RESERVED

OPENERS = frozenset({"_OPEN", "CASE"})
CLOSERS = frozenset({"CLOSE", "END"})

# Habits from other languages, by what stands at the place of the failure.
_HABITS = (
    (r"===?", "write = to compare, not {}"),
    (r"!==", "write != for 'is not equal', not {}"),
    (r"=>", "write >=, not {}"),
    (r"=<", "write <=, not {}"),
    (r"[=!]?~=?|(?i:regexp?|rlike|matches)\b", "write REGEXP_LIKE 'pattern', not {}"),
    (r"&&?", "write AND, not {}"),
    (r"\|(?!\|)", "write OR, not {}"),
    (r"!(?!=)", "write NOT, not {}"),
    (r"%", "write MOD for a remainder; a LIKE pattern goes in quotes, as in LIKE 'a%'"),
    (r"\*\*|\^", "write POWER(x, y), not {}; a name with odd characters goes in backticks, as in `^data^`"),
    (r"->>?", "write a dot to reach a nested field, as in order.id, not {}"),
    (r"::", "write CAST(value AS type), not {}"),
    (r"/\*", "this comment is not closed; end it with */"),
    (r"'(?:[^']|'')*\Z", "this text is not closed; end it with ', and write '' for a quote inside it"),
    (r'"(?:[^"]|"")*\Z', 'this text is not closed; end it with ", and write "" for a quote inside it'),
    (r"`(?:[^`]|``)*\Z", "this name is not closed; end it with `"),
    (r"[‘’“”]", "write a straight quote, ' or \", not {}"),
    (r"\$(?!\w)", "a field needs no $: write order.id; the variables are names such as $subject"),
    (r"[@#]\w*", "a name with odd characters goes in backticks, as in `{}`"),
    (r";", "an expression takes no ;, so remove it"),
)
# What belongs between two values, by the word that stands there instead.
_OPERATOR_HABITS = {
    "ILIKE": "write LOWER(value) LIKE 'pattern', not ILIKE",
    "CONTAINS": "write CONTAINS(value, 'part'), or value LIKE '%part%'",
    "XOR": "XOR is not supported; write (a) != (b)",
    "FROM": "FROM belongs to a query; separate a function's arguments with commas, as in SUBSTR(name, 2)",
}
_OPERATOR_WORDS = ("AND", "OR", "NOT", "IN", "IS", "BETWEEN", "LIKE", "REGEXP_LIKE", "THEN", "WHEN", "ELSE")
# What must follow a token, where only one thing can.
_FOLLOWERS = {
    "_IN": "IN takes a list in parentheses, as in IN (1, 2); for an array, write CONTAINS(array, value)",
    "_IS": "IS takes NULL, NOT NULL, TRUE or FALSE; write = to compare with a value",
    "_AS": "AS takes a type, as in CAST(qty AS FLOAT)",
    "_ESCAPE": "ESCAPE takes one character in quotes, as in ESCAPE '!'",
    "DOT": "a name must follow the dot; write [0] for an array's item, and backticks around an odd name",
    "LSQB": "write a whole number in brackets, as in lines[0]; for an odd name write order.`odd name`",
    "INDEX": "close the index with ]; a list of values goes in parentheses, as in IN (1, 2)",
}
_VALUE_ENDS = frozenset(
    {"NAME", "BACKTICKED", "NUMBER", "STRING", "UNIT", "VARIABLE", "HEADER"}
    | {"NULL", "TRUE", "FALSE", "CLOSE", "RSQB", "END"}
)
_PIECE = re.compile(r"""\$?\w+|'[^']*'|"[^"]*"|`[^`]*`|[<>=!|]+|\S|""")
_BARE_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d[\d:.]*(?:Z|[+-][\d:]+)?")


def explain(text: str, position: int, taken: Sequence[Token], unclosed: Sequence[Token]) -> ExpressionError:
    """`taken` holds the tokens before `position`, and `unclosed` each ( and CASE among them still open."""
    for pattern, fix in _HABITS:
        if habit := re.compile(pattern).match(text, position):
            return ExpressionError(fix.replace("{}", habit[0]), *habit.span())
    for time in _BARE_TIME.finditer(text, max(0, position - 11), position + 40):
        if time.start() < position:
            return ExpressionError(f"a time goes in quotes: write TIMESTAMP '{time[0]}'", *time.span())

    piece = next(_PIECE.finditer(text, position))[0]
    if not taken and not piece:
        return ExpressionError("the expression is empty; write one such as price > 100", 0, len(text))
    if not taken:
        return _error_at(
            position, piece, f"an expression cannot start with {piece}; start with a field or value"
        )
    if error := _misused_word(piece, taken):
        return error
    last = taken[-1]
    if message := _wrong_follower(taken) or _unfinished_between(piece, taken):
        return _error_at(position, piece, message) if piece else _error_on(last, message)
    if last.type not in _VALUE_ENDS:
        if not piece:
            return _error_on(last, f"the expression ends after {last}; add a value, or remove it")
        return _error_at(position, piece, f"a value is missing between {last} and {shortened(piece)}")
    if unclosed and unclosed[-1].type == "CASE" and piece.upper() in ("", ")", "END", "ELSE", "WHEN", "THEN"):
        return _error_on(unclosed[-1], "this CASE is not complete; write CASE WHEN a THEN b ELSE c END")
    if not piece:
        return _error_on(unclosed[-1], "this ( is not closed; add a )")
    return _error_at(position, piece, _after_a_value(piece, position, taken, unclosed))


def _error_at(position: int, piece: str, message: str) -> ExpressionError:
    return ExpressionError(message, position, position + len(piece))


def _error_on(token: Token, message: str) -> ExpressionError:
    return _error_at(token.start_pos or 0, token, message)


def _misused_word(piece: str, taken: Sequence[Token]) -> ExpressionError | None:
    """The parser fails one token late when it has taken a keyword for a name, or a name for a keyword."""
    last = taken[-1]
    before = taken[-2].type if len(taken) > 1 else ""
    if last.type == "NAME" and before != "DOT":
        if last.upper() in RESERVED:
            return _error_on(last, missing_before(last))
        if last.upper() in ("WHERE", "SELECT") and not before and piece:
            return _error_on(last, f"leave out {last}, and write the condition alone, as in price > 100")
        if last.upper() == "INTERVAL" and piece[:1].isdigit():
            return _error_on(last, f"leave out {last}, and write the length alone, as in 5 MINUTES")
    is_keyword = last.type in RESERVED and before not in _VALUE_ENDS | {"_IS"}
    if is_keyword and (piece in (".", "[") or (last.type in ("CASE", "NOT") and piece[:1] in tuple("=<>!"))):
        return _error_on(last, f"{last.type} is a keyword; for a field of that name, write `{last}`")
    return None


def _wrong_follower(taken: Sequence[Token]) -> str | None:
    kind = taken[-1].type
    before = taken[-2].type if len(taken) > 1 else ""
    if kind == "NUMBER" and before == "UNIT":
        return f"{shortened(taken[-1])} needs a unit, written in full, as in 1 HOUR 30 MINUTES"
    if kind == "NOT" and before in _VALUE_ENDS:
        return "after a value, NOT takes IN, BETWEEN, LIKE or REGEXP_LIKE; otherwise write != or IS NOT NULL"
    return _FOLLOWERS.get(before if kind == "NOT" and before == "_IS" else kind)


def _unfinished_between(piece: str, taken: Sequence[Token]) -> str | None:
    if piece and taken[-1].type not in _VALUE_ENDS:
        return None
    depth = 0
    for token in reversed(taken):
        depth += (token.type in CLOSERS) - (token.type in OPENERS)
        if depth < 0 or (depth == 0 and token.type == "_AND"):
            break
        if depth == 0 and token.type == "_BETWEEN":
            return "BETWEEN takes two values joined by AND, as in BETWEEN 1 AND 5"
    return None


def _after_a_value(piece: str, position: int, taken: Sequence[Token], unclosed: Sequence[Token]) -> str:
    last, word = taken[-1], piece.upper()
    if piece == ")" and not unclosed:
        return "this ) closes nothing; remove it, or add a ( before"
    if piece == ",":
        return (
            "a comma belongs in a list or a function; join conditions with AND, and write numbers as 1000.5"
        )
    if piece[0] in "=<>!":
        latest = next((token.type for token in reversed(taken) if token.type in ("JOIN", "COMPARE")), "")
        if latest == "JOIN":
            return "|| joins text; write OR between two conditions"
        return "comparisons do not chain; join them with AND, or write x BETWEEN 1 AND 5"
    if word in _OPERATOR_HABITS:
        return _OPERATOR_HABITS[word]
    if last.type == "STRING" and last[-2] == "\\":
        return f"a backslash does not escape a quote; write {last[0] * 2} for a quote inside text"
    if word not in _OPERATOR_WORDS and (meant := closest(word, _OPERATOR_WORDS)):
        return f"{piece} is not an operator; did you mean {meant}?"
    if last.type == "NUMBER" and piece[0].isalpha():
        return (
            f"{shortened(piece)} cannot follow a number; add an operator such as AND, "
            "write a unit in full, as in 5 SECONDS, or put text in quotes"
        )
    if position == last.end_pos and last.type in ("NAME", "VARIABLE", "HEADER") and piece[0] not in "'\"`":
        return f"a name cannot hold {piece!r}; put an odd name in backticks, and text in quotes"
    return (
        f"{shortened(piece)} cannot follow {shortened(last)}; add an operator such as = or AND, "
        "or put text in quotes and an odd name in backticks"
    )
