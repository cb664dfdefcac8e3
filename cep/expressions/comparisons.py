"""Refuses a comparison that the types of its sides keep from ever being true."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import Any

from cep.expressions.errors import ExpressionError, shortened
from cep.expressions.operators import COMPARISONS, compare
from cep.expressions.tree import Cast, Literal, Node, Operation
from cep.expressions.values import value_text

# The name of a node's type, as in CAST, or None where only the data will tell.
TypeName = Callable[[Node], str | None]

COMPARING = frozenset({*COMPARISONS, "BETWEEN", "IN"})

_TIME = datetime(2026, 3, 8, tzinfo=UTC)
# Whether two types compare is found by trying, so that the rules are written once.
_SAMPLES: dict[str, tuple[Any, ...]] = {
    "BOOLEAN": (True,),
    **dict.fromkeys(("INTEGER", "LONG", "FLOAT"), (_TIME.timestamp(),)),
    **dict.fromkeys(("STRING", "XML"), ("1", _TIME.isoformat())),
    "TIMESTAMP": (_TIME,),
    "INTERVAL": (timedelta(),),
    "BLOB": (b"",),
}
_FIXES = {
    "BOOLEAN": "compare it with TRUE or FALSE, without quotes",
    **dict.fromkeys(("INTEGER", "LONG", "FLOAT"), "compare it with a number, such as 7 or 1.5"),
    **dict.fromkeys(("STRING", "XML"), "compare it with text in quotes"),
    "TIMESTAMP": "compare it with a time, such as '2026-03-08T15:04:05Z'",
    "INTERVAL": "compare it with a length of time, such as INTERVAL '5 seconds'",
    "BLOB": "compare HEX of it with text, or the blob with CAST('text' AS BLOB)",
}
_is_stored = ContextVar("is_stored", default=False)


class NeverTrueError(ExpressionError):
    pass


@contextmanager
def as_stored() -> Iterator[None]:
    """A text is refused when it is written. Once stored it runs, since the rest of it may do its job."""
    token = _is_stored.set(True)
    try:
        yield
    finally:
        _is_stored.reset(token)


def check_comparisons(tree: Node, type_name: TypeName) -> None:
    for node in () if _is_stored.get() else tree.walk():
        if isinstance(node, Operation) and node.operator in COMPARING:
            first, *others = node.operands
            for other in others:
                _check(node, *((other, first) if isinstance(first, Literal) else (first, other)), type_name)


def _check(node: Operation, one: Node, other: Node, type_name: TypeName) -> None:
    if isinstance(one, Literal):
        return
    if isinstance(other, Literal) and other.value is None:
        if node.operator != "IN":
            raise NeverTrueError(
                "a comparison with NULL is never true; write IS NULL or IS NOT NULL", node.start, node.end
            )
        return
    own, theirs = (each.type_name if isinstance(each, Cast) else type_name(each) for each in (one, other))
    if isinstance(other, Literal):
        text = shortened(value_text(other.value))
        samples, theirs = (other.value,), f"'{text}'" if other.kind is str else text
    else:
        samples = _SAMPLES.get(theirs or "", ())
    test = COMPARISONS.get(node.operator) or COMPARISONS["=" if node.operator == "IN" else "<"]
    if own and samples and all(compare(test, *pair) is None for pair in product(_SAMPLES[own], samples)):
        raise NeverTrueError(
            f"this is never true, since {own} does not compare with {theirs}; {_FIXES[own]}",
            node.start,
            node.end,
        )
