"""Whether one condition accepts only rows that another does. It may miss that, but never claims it wrongly."""

from collections.abc import Sequence
from operator import eq, ge, gt, le, lt
from typing import Any

from cep.expressions.tree import Literal, Node, Operation

_TESTS = {"=": eq, "<": lt, "<=": le, ">": gt, ">=": ge}
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def implies(parts: Sequence[Node], others: Sequence[Node | None]) -> bool:
    """Each condition is given as its parts between AND. None is a part that is not known."""
    return all(other and any(_implies(part, other) for part in parts) for other in others)


def _implies(part: Node, other: Node) -> bool:
    if part == other:
        return True
    if choices := _alternatives(part):
        return all(_implies(each, other) for each in choices)
    if choices := _alternatives(other):
        return any(_implies(part, each) for each in choices)
    match _bound(part), _bound(other):
        case (value, operator, number), (other_value, other_operator, limit) if value == other_value:
            is_inside = _TESTS[other_operator](number, limit)
            if operator == "=":
                return bool(is_inside)
            return operator[0] == other_operator[0] and (
                is_inside or (number == limit and len(operator) == 1)
            )
    return False


def _alternatives(node: Node) -> Sequence[Node]:
    if isinstance(node, Operation) and node.operator == "IN":
        value, *listed = node.operands
        return [Operation("=", operands=(value, each), start=node.start, end=node.end) for each in listed]
    return node.operands if isinstance(node, Operation) and node.operator == "OR" else ()


def _bound(node: Node) -> tuple[Node, str, Any] | None:
    """A comparison with a number, as value, operator and number."""
    if isinstance(node, Operation) and node.operator in _TESTS:
        left, right = node.operands
        for value, operator, number in (
            (left, node.operator, right),
            (right, _MIRRORED[node.operator], left),
        ):
            if isinstance(number, Literal) and number.kind in (int, float):
                return value, operator, number.value
    return None
