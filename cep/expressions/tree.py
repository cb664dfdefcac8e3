"""What an expression means, apart from its spelling: trees are equal whatever their spacing and case."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bus.limits import MAX_NESTING
from cep.expressions.errors import ExpressionError
from cep.expressions.values import Value

Parts = tuple[str | int, ...]

TOO_DEEP = f"the expression is nested more than {MAX_NESTING} deep (BUSBOARD_MAX_NESTING); flatten it"


@dataclass(frozen=True, kw_only=True)
class Node:
    operands: tuple["Node", ...] = ()
    start: int = field(compare=False)
    end: int = field(compare=False)
    depth: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        # No deeper tree can exist, so whatever walks one may recurse.
        depth = max((operand.depth + 1 for operand in self.operands), default=0)
        if depth > MAX_NESTING:
            raise self.error(TOO_DEEP)
        object.__setattr__(self, "depth", depth)

    def error(self, message: str) -> ExpressionError:
        return ExpressionError(message, self.start, self.end)

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()


@dataclass(frozen=True)
class Literal(Node):
    value: Value
    kind: type = field(init=False, repr=False)  # Python holds 1, 1.0 and True equal; the language does not

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "kind", type(self.value))


@dataclass(frozen=True)
class Path(Node):
    parts: Parts


@dataclass(frozen=True)
class Variable(Node):
    name: str  # in lower case, with its $
    parts: Parts


@dataclass(frozen=True)
class Operation(Node):
    """AND, OR, NOT, IS, IN, BETWEEN, LIKE, a comparison, or a sign."""

    operator: str


@dataclass(frozen=True)
class Chain(Node):
    """`a + b - c`, worked from the left. It is flat, so its length is not nesting."""

    operators: tuple[str, ...]


@dataclass(frozen=True)
class Call(Node):
    name: str  # in upper case


@dataclass(frozen=True)
class RowsCall(Call):
    """`COUNT(*)`, which has no operand, or `COUNT(DISTINCT a)`. Only a query gives them a meaning."""

    @property
    def spelling(self) -> str:
        return f"{self.name}({'DISTINCT …' if self.operands else '*'})"


@dataclass(frozen=True)
class Cast(Node):
    type_name: str


@dataclass(frozen=True)
class Case(Node):
    """The operands are the tested value if there is one, each WHEN with its THEN, and the ELSE."""

    tests_a_value: bool
