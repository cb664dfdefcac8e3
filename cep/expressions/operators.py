"""Comparison and arithmetic on values. Nothing here raises: what has no answer gives NULL."""

import math
import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from cep.expressions.casts import to_string
from cep.expressions.values import MAX_BUILT_CHARACTERS, NUMBERS, Value, as_number, as_time

Binary = Callable[[Any, Any], Any]

COMPARISONS: dict[str, Binary] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

# For each type that compares, the types that it compares with. Python compares int with float exactly.
ALIKE: dict[type, frozenset[type]] = {
    int: NUMBERS,
    float: NUMBERS,
    **{kind: frozenset({kind}) for kind in (bool, str, bytes, datetime, timedelta)},
}

_EQUALITIES = (operator.eq, operator.ne)

# Signed and unsigned 64-bit integers both occur in messages.
_LEAST_INTEGER = -(2**63)
_GREATEST_INTEGER = 2**64 - 1


def compare(test: Binary, left: Any, right: Any) -> bool | None:
    if type(right) not in ALIKE.get(type(left), ()):
        if left is None or right is None or not (pair := _made_alike(test, left, right)):
            return None
        left, right = pair
    result: bool = test(left, right)
    return result


def _made_alike(test: Binary, left: Any, right: Any) -> tuple[Any, Any] | None:
    """Many senders quote their numbers, and JSON has only text and numbers to write a time with."""
    if (one := as_number(left)) is not None and (other := as_number(right)) is not None:
        return None if test in _EQUALITIES and is_id(left if type(left) is str else right) else (one, other)
    return (one, other) if (one := as_time(left)) and (other := as_time(right)) else None


def is_id(text: str) -> bool:
    """007 has its place in an order, but it is not the id 7."""
    return len(text) > 1 and text[0] == "0" and text.isdigit()


def equal(left: Value, right: Value) -> bool | None:
    return compare(operator.eq, left, right)


def bounded(result: Any) -> Any:
    """An integer past 64 bits becomes a float, and a float past its range NULL. May raise OverflowError."""
    if type(result) is int:
        return result if _LEAST_INTEGER <= result <= _GREATEST_INTEGER else float(result)
    return None if type(result) is float and not math.isfinite(result) else result


def _divide(left: Any, right: Any) -> Any:
    if type(left) is int and type(right) is int:
        quotient = abs(left) // abs(right)
        return quotient if (left < 0) == (right < 0) else -quotient
    return left / right


def _remainder(left: Any, right: Any) -> Any:
    if type(left) is float or type(right) is float:
        return math.fmod(left, right)
    rest = abs(left) % abs(right)
    return rest if abs(left) == left else -rest


def _arithmetic(apply: Binary, *other_pairs: tuple[type, type]) -> Binary:
    pairs = frozenset(other_pairs)

    def calculate(left: Any, right: Any) -> Any:
        try:
            if (type(left) in NUMBERS and type(right) in NUMBERS) or (type(left), type(right)) in pairs:
                return bounded(apply(left, right))
            one, other = _operand(left, right, pairs), _operand(right, left, pairs)
            if (type(one) in NUMBERS and type(other) in NUMBERS) or (type(one), type(other)) in pairs:
                return bounded(apply(one, other))
            return None
        except (ArithmeticError, ValueError):
            return None

    return calculate


def _operand(value: Any, other: Any, pairs: frozenset[tuple[type, type]]) -> Any:
    """Text or a number as what it stands for beside the other."""
    if (
        type(other) in (datetime, timedelta)
        and (datetime, timedelta) in pairs
        and type(value) is not timedelta
    ):
        return as_time(value)
    return as_number(value) if type(value) is str else value


def _join(left: Value, right: Value) -> str | None:
    head, tail = to_string(left), to_string(right)
    if head is None or tail is None or len(head) + len(tail) > MAX_BUILT_CHARACTERS:
        return None
    return head + tail


def negative(value: Any) -> Any:
    try:
        return None if (amount := positive(value)) is None else -amount
    except OverflowError:
        return None


def positive(value: Any) -> Any:
    return value if type(value) is timedelta else as_number(value)


_INTERVALS = (timedelta, timedelta)
_SCALED = ((timedelta, int), (timedelta, float))

ARITHMETIC: dict[str, Binary] = {
    "+": _arithmetic(operator.add, _INTERVALS, (datetime, timedelta), (timedelta, datetime)),
    "-": _arithmetic(operator.sub, _INTERVALS, (datetime, timedelta), (datetime, datetime)),
    "*": _arithmetic(operator.mul, *_SCALED, (int, timedelta), (float, timedelta)),
    "/": _arithmetic(_divide, _INTERVALS, *_SCALED),
    "MOD": _arithmetic(_remainder, _INTERVALS),
    "||": _join,
}
