"""Comparison and arithmetic on values. Nothing here raises: what has no answer gives NULL."""

import math
import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from bus.text.times import read_timestamp
from cep.expressions.casts import to_string
from cep.expressions.values import MAX_BUILT_CHARACTERS, NUMBERS, Value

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

# Signed and unsigned 64-bit integers both occur in messages.
_LEAST_INTEGER = -(2**63)
_GREATEST_INTEGER = 2**64 - 1


def compare(test: Binary, left: Any, right: Any) -> bool | None:
    left_type, right_type = type(left), type(right)
    if right_type not in ALIKE.get(left_type, ()):
        # JSON has no other way to write a time than as text.
        if left_type is datetime and right_type is str:
            right = read_timestamp(right)
        elif left_type is str and right_type is datetime:
            left = read_timestamp(left)
        else:
            return None
        if left is None or right is None:
            return None
    result: bool = test(left, right)
    return result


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
            return _calculate_on_time_text(calculate, left, right)
        except (ArithmeticError, ValueError):
            return None

    return calculate


def _calculate_on_time_text(calculate: Binary, left: Any, right: Any) -> Any:
    if type(left) is str and type(right) in (datetime, timedelta):
        return calculate(read_timestamp(left), right)
    if type(right) is str and type(left) in (datetime, timedelta):
        return calculate(left, read_timestamp(right))
    return None


def _join(left: Value, right: Value) -> str | None:
    head, tail = to_string(left), to_string(right)
    if head is None or tail is None or len(head) + len(tail) > MAX_BUILT_CHARACTERS:
        return None
    return head + tail


def negative(value: Any) -> Any:
    try:
        return -value if type(value) in NUMBERS or type(value) is timedelta else None
    except OverflowError:
        return None


def positive(value: Any) -> Any:
    return value if type(value) in NUMBERS or type(value) is timedelta else None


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
