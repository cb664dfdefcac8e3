"""The type of an expression over columns, and evaluators whose values always fit a type."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any

from bus.times import EPOCH
from cep.ccl.plans.fields import ANY, Field, KeyField, Offsets, Untyped, compiled, picked, position, tupled
from cep.ccl.untyped.keys import group_key
from cep.columns import ColumnType, Row
from cep.expressions.casts import CASTS
from cep.expressions.comparisons import check_comparisons
from cep.expressions.evaluators import Evaluator, applied
from cep.expressions.operators import ARITHMETIC
from cep.expressions.tree import Call, Case, Cast, Chain, Literal, Node, Operation

T = ColumnType
Inferred = ColumnType | Untyped | None  # None for what is always NULL, which fits any type

WHOLE = frozenset({T.INTEGER, T.LONG})
NUMERIC = WHOLE | {T.FLOAT}
_TEXTS = frozenset({T.STRING, T.XML})

_OF_VALUE: dict[type, ColumnType] = {
    bool: T.BOOLEAN,
    int: T.LONG,
    float: T.FLOAT,
    str: T.STRING,
    bytes: T.BLOB,
    datetime: T.TIMESTAMP,
    timedelta: T.INTERVAL,
}
# An operator's type is found by trying it, so that its rules are written once.
_SAMPLES: dict[ColumnType, Any] = {
    T.BOOLEAN: True,
    **dict.fromkeys(WHOLE, 1),
    T.FLOAT: 1.0,
    **dict.fromkeys(_TEXTS, EPOCH.isoformat()),
    T.TIMESTAMP: EPOCH,
    T.INTERVAL: timedelta(seconds=1),
    T.BLOB: b"",
}
_GIVING = {
    T.BOOLEAN: "CONTAINS STARTS_WITH ENDS_WITH REGEXP_LIKE",
    T.LONG: "LENGTH INSTR SIGN YEAR MONTH DAY DAYOFWEEK HOUR MINUTE SECOND MICROSECOND TO_EPOCH",
    T.FLOAT: "POWER SQRT EXP LN LOG10",
    T.TIMESTAMP: "TIME_FLOOR FROM_EPOCH",
    T.STRING: "LOWER UPPER TRIM LTRIM RTRIM SUBSTR SUBSTRING LEFT RIGHT SPLIT_PART REPLACE CONCAT REPEAT "
    "LPAD RPAD REGEXP_EXTRACT HEX TYPEOF",
}
_FUNCTION_TYPES = {name: kind for kind, names in _GIVING.items() for name in names.split()}
_LIKE_FIRST_NUMBER = frozenset({"ABS", "ROUND", "TRUNC", "FLOOR", "CEIL", "CEILING"})
_LONGEST = timedelta(microseconds=2**63 - 1)


def type_of(node: Node) -> Inferred:
    """The node has been compiled, so its functions exist and have their arguments."""
    kinds = [type_of(operand) for operand in node.operands]
    match node:
        case Field():
            return node.type
        case Literal():
            return T.FLOAT if type(node.value) is int and node.value > 2**63 else _OF_VALUE.get(node.kind)
        case Cast():
            return ColumnType(node.type_name.lower())
        case Operation(operator="+" | "-"):
            return _calculated(node, "*", kinds[0], T.LONG, f"the sign {node.operator}")
        case Chain():
            kind = kinds[0]
            for operator, other in zip(node.operators, kinds[1:], strict=True):
                kind = T.STRING if operator == "||" else _calculated(node, operator, kind, other)
            return kind
        case Case():
            return _common(node, [*kinds[node.tests_a_value + 1 :: 2], kinds[-1]])
        case Call():
            return _returned(node, kinds)
    return T.BOOLEAN


def _returned(node: Call, kinds: list[Inferred]) -> Inferred:
    if node.name in _LIKE_FIRST_NUMBER:
        return _calculated(node, "*", kinds[0], T.LONG, node.name)
    if node.name == "MOD":
        return _calculated(node, "MOD", kinds[0], kinds[1])
    if node.name == "NULLIF":
        return kinds[0]
    return _FUNCTION_TYPES.get(node.name) or _common(node, kinds)


def _calculated(node: Node, operator: str, left: Inferred, right: Inferred, on_one: str = "") -> Inferred:
    if left is None or right is None:
        return None
    if isinstance(left, Untyped) or isinstance(right, Untyped):
        return ANY
    result = ARITHMETIC[operator](_SAMPLES[left], _SAMPLES[right])
    if result is None:
        what = (
            f"{on_one} does not take {left.name}"
            if on_one
            else f"{left.name} {operator} {right.name} has no value"
        )
        fix = (
            "write || to join text" if operator == "+" and left in _TEXTS else "convert with CAST(a AS type)"
        )
        raise node.error(f"{what}; {fix}")
    return _OF_VALUE[type(result)]


def _common(node: Node, kinds: Iterable[Inferred]) -> Inferred:
    distinct = {kind for kind in kinds if kind}
    if len(distinct) <= 1:
        return next(iter(distinct), None)
    if ANY in distinct:
        return ANY
    for family, widest in ((WHOLE, T.LONG), (NUMERIC, T.FLOAT), (_TEXTS, T.STRING)):
        if distinct <= family:
            return widest
    names = " and ".join(sorted(kind.name for kind in distinct))
    raise node.error(f"this mixes {names}, and a column has one type; convert with CAST(a AS type)")


def checked_type(node: Node) -> Inferred:
    compiled(node)
    check_comparisons(node, lambda each: kind.name if isinstance(kind := type_of(each), T) else None)
    return type_of(node)


def check_condition(node: Node, clause: str) -> None:
    kind = checked_type(node)
    if kind and kind not in (T.BOOLEAN, ANY):
        raise node.error(f"{clause} takes a condition, and this is {kind.name}; compare it with something")


def are_alike(left: Inferred, right: Inferred) -> bool:
    """Whether = between them is Python's ==, so that a hash table finds the same partners."""
    return left == right or {left, right} <= NUMERIC or {left, right} <= _TEXTS


def converts(kind: Inferred, wanted: ColumnType) -> bool:
    return kind in (None, ANY) or (are_alike(kind, wanted) and not (kind is T.FLOAT and wanted in WHOLE))


def _to_long(value: Any) -> Any:
    return value if type(value) is int and -(2**63) <= value < 2**63 else CASTS["LONG"](value)


_FITTERS: dict[Inferred, Callable[[Any], Any]] = {
    T.INTEGER: CASTS["INTEGER"],
    T.LONG: _to_long,
    T.FLOAT: lambda value: value if type(value) is float else CASTS["FLOAT"](value),
    T.INTERVAL: lambda value: value if value is not None and -_LONGEST <= value <= _LONGEST else None,
    T.XML: CASTS["XML"],
}


def _fits(node: Node, wanted: Inferred) -> bool:
    return isinstance(node, Field) and not isinstance(node, KeyField) and node.type in (wanted, ANY)


def fitted(node: Node, wanted: Inferred, offsets: Offsets | None = None) -> Evaluator:
    evaluate = compiled(node, offsets)
    if wanted is None or wanted not in _FITTERS or _fits(node, wanted):
        return evaluate
    return applied(_FITTERS[wanted], evaluate)


def row_maker(nodes: Iterable[tuple[Node, Inferred]], offsets: Offsets | None = None) -> Callable[[Row], Row]:
    nodes = list(nodes)
    if all(_fits(node, wanted) for node, wanted in nodes):
        return picked([position(node, offsets) for node, _ in nodes])
    return tupled([fitted(node, wanted, offsets) for node, wanted in nodes])


def key_part(node: Node, offsets: Offsets | None = None) -> Evaluator:
    """Keys are equal exactly when they look the same: NaN counts as NULL, and -0.0 as 0.0."""
    kind = type_of(node)
    evaluate = fitted(node, kind, offsets)
    if kind is ANY:
        return applied(group_key, evaluate)
    return applied(_plain, evaluate) if kind is T.FLOAT else evaluate


def _plain(number: float | None) -> float | None:
    return number + 0.0 if number is not None and number == number else None


def key_maker(nodes: Sequence[Node], offsets: Offsets | None = None) -> Callable[[Row], Row]:
    if all(map(_is_own_key, nodes)):
        return picked([position(node, offsets) for node in nodes])
    return tupled([key_part(node, offsets) for node in nodes])


def _is_own_key(node: Node) -> bool:
    return isinstance(node, Field) and node.type not in (T.FLOAT, ANY)


def share_key_maker(nodes: Sequence[Node]) -> Callable[[Row], object]:
    """A value falls to the same partition as a key of it alone, and is picked without a call in Python."""
    return (
        itemgetter(position(nodes[0], None))
        if len(nodes) == 1 and _is_own_key(nodes[0])
        else key_maker(nodes)
    )
