"""What an editor offers for completion."""

from dataclasses import dataclass
from typing import Literal

from bus.text.durations import UNITS_US
from cep.expressions.casts import CASTS
from cep.expressions.functions import FUNCTIONS
from cep.expressions.messages import VARIABLES


@dataclass(frozen=True)
class Word:
    name: str
    kind: Literal["keyword", "variable", "function"]
    signature: str
    description: str


_CASE = "CASE WHEN a THEN b ELSE c END"
_KEYWORDS = (
    ("AND", "a AND b", "Whether both are true"),
    ("OR", "a OR b", "Whether either is true"),
    ("NOT", "NOT a", "The opposite; NULL stays NULL"),
    ("IN", "a IN (1, 2)", "Whether a value is in a list"),
    ("BETWEEN", "a BETWEEN 1 AND 5", "Whether a value is in a range, ends included"),
    ("LIKE", "a LIKE 'x%'", "Whether text fits a pattern: % is any text, _ one character"),
    ("ESCAPE", "a LIKE '100!%' ESCAPE '!'", "Names the character that makes % or _ stand for itself"),
    ("IS", "a IS NULL", "Tests for NULL, TRUE or FALSE, and never gives NULL"),
    ("NULL", "NULL", "No value, as of a missing field"),
    ("TRUE", "TRUE", "The boolean true"),
    ("FALSE", "FALSE", "The boolean false"),
    ("CASE", _CASE, "Chooses among values"),
    ("WHEN", _CASE, "A condition of a CASE"),
    ("THEN", _CASE, "The value for a condition of a CASE"),
    ("ELSE", _CASE, "The value when no condition of a CASE holds"),
    ("END", _CASE, "Ends a CASE"),
    ("CAST", "CAST(a AS FLOAT)", "Converts to a type, or gives NULL"),
    ("AS", "CAST(a AS FLOAT)", "Names the type of a CAST"),
    ("TIMESTAMP", "TIMESTAMP '2026-03-08 15:04+09:00'", "A time, in UTC unless it has an offset"),
    ("INTERVAL", "INTERVAL '3 days 02:30'", "A length of time"),
)


def vocabulary() -> list[Word]:
    keywords = [
        *_KEYWORDS,
        *((name, f"CAST(a AS {name})", "A type") for name in CASTS if name not in ("TIMESTAMP", "INTERVAL")),
        *((f"{unit}S", f"5 {unit}S", "A length of time") for unit in UNITS_US),
    ]
    return [
        *(Word(name, "keyword", signature, description) for name, signature, description in keywords),
        *(Word(name, "variable", name, variable.description) for name, variable in VARIABLES.items()),
        *(Word(name, "function", each.signature, each.description) for name, each in FUNCTIONS.items()),
    ]
