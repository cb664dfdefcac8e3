"""The closures that a compiled expression is made of. Each takes a row, of any kind, and never raises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import ge, le
from typing import Any

from bus.text.times import read_timestamp
from cep.expressions.operators import ALIKE, COMPARISONS, Binary, compare, equal
from cep.expressions.values import Value

Evaluator = Callable[[Any], Any]

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True, slots=True)
class Constant:
    """An evaluator whose value is known beforehand, so that others can prepare for it."""

    value: Value

    def __call__(self, row: object) -> Value:
        return self.value


def applied(function: Callable[[Any], Any], operand: Evaluator) -> Evaluator:
    return lambda row: function(operand(row))


def connective(decisive: bool, operands: Sequence[Evaluator]) -> Evaluator:
    """OR when TRUE is decisive, AND when FALSE is. What is not a boolean counts as NULL."""
    neutral = not decisive

    def evaluate(row: Any) -> Any:
        result: bool | None = neutral
        for operand in operands:
            value = operand(row)
            if value is decisive:
                return decisive
            if value is not neutral:
                result = None
        return result

    return evaluate


def negation(operand: Evaluator) -> Evaluator:
    def evaluate(row: Any) -> bool | None:
        value = operand(row)
        return not value if type(value) is bool else None

    return evaluate


def identity_test(operand: Evaluator, wanted: Value) -> Evaluator:
    return lambda row: operand(row) is wanted


def comparison(operator: str, left: Evaluator, right: Evaluator) -> Evaluator:
    if isinstance(left, Constant):
        operator, left, right = _MIRRORED.get(operator, operator), right, left
    test = COMPARISONS[operator]
    if not isinstance(right, Constant):
        return lambda row: compare(test, left(row), right(row))
    constant = right.value
    alike = ALIKE.get(type(constant), ())
    otherwise = read_timestamp(constant) if isinstance(constant, str) else constant

    def evaluate(row: Any) -> Any:
        value = left(row)
        if type(value) in alike:
            return test(value, constant)
        return None if value is None else compare(test, value, otherwise)

    return evaluate


def between(operand: Evaluator, low: Evaluator, high: Evaluator) -> Evaluator:
    def evaluate(row: Any) -> bool | None:
        value = operand(row)
        above, below = compare(ge, value, low(row)), compare(le, value, high(row))
        return False if below is False else above and below

    return evaluate


def membership(operand: Evaluator, members: Sequence[Evaluator]) -> Evaluator:
    """IN, which means the same as = with each member, joined by OR."""
    constants = [member.value for member in members if isinstance(member, Constant)]
    computed = [member for member in members if not isinstance(member, Constant)]
    look_up = _constant_membership(constants)
    if not computed:
        return applied(look_up, operand)

    def evaluate(row: Any) -> bool | None:
        value = operand(row)
        result = look_up(value)
        for member in computed:
            if result:
                break
            found = equal(value, member(row))
            result = result if found is False else found
        return result

    return evaluate


def _constant_membership(constants: Sequence[Value]) -> Callable[[Any], bool | None]:
    # For each type of value: the members that it can equal, and the answer when it equals none of them.
    tables: dict[type, tuple[frozenset[Any], bool | None]] = {}
    times = [read_timestamp(member) if isinstance(member, str) else member for member in constants]
    for kind, alike in ALIKE.items():
        members = [member for member in (times if kind is datetime else constants) if type(member) in alike]
        tables[kind] = frozenset(members), False if len(members) == len(constants) else None
    moments = frozenset(member for member in constants if isinstance(member, datetime))
    all_text_or_time = all(isinstance(member, str | datetime) for member in constants)

    def look_up(value: Any) -> bool | None:
        table = tables.get(type(value))
        if table is None:
            return None
        if value in table[0]:
            return True
        if moments and type(value) is str and (moment := read_timestamp(value)):
            return moment in moments or (False if all_text_or_time else None)
        return table[1]

    return look_up


def chain(first: Evaluator, steps: Sequence[tuple[Binary, Evaluator]]) -> Evaluator:
    if len(steps) == 1:
        calculate, second = steps[0]
        if isinstance(second, Constant):
            constant = second.value
            return lambda row: calculate(first(row), constant)
        return lambda row: calculate(first(row), second(row))

    def evaluate(row: Any) -> Any:
        value = first(row)
        for calculate, operand in steps:
            value = calculate(value, operand(row))
        return value

    return evaluate


def text_test(test: Callable[[str], bool], operand: Evaluator) -> Evaluator:
    def evaluate(row: Any) -> bool | None:
        value = operand(row)
        return test(value) if type(value) is str else None

    return evaluate


def choice(tested: Evaluator | None, operands: Sequence[Evaluator]) -> Evaluator:
    """CASE: `operands` holds each WHEN with its THEN, and then the ELSE."""
    branches = list(zip(operands[:-1:2], operands[1::2], strict=True))
    otherwise = operands[-1]

    def evaluate(row: Any) -> Any:
        wanted = True if tested is None else tested(row)
        for when, then in branches:
            if equal(wanted, when(row)):
                return then(row)
        return otherwise(row)

    return evaluate
