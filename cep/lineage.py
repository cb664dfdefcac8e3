"""What an expression or a SELECT computes each value from."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cep.ccl.language.parser import parse_keep
from cep.ccl.language.syntax import Select, StreamShape
from cep.ccl.plans.fields import Field
from cep.ccl.plans.scope import Scope
from cep.ccl.plans.selection import Selection
from cep.expressions.errors import ExpressionError
from cep.expressions.language.parser import parse
from cep.expressions.tree import Call, Cast, Literal, Node, Operation, Path, Variable

# They can take a value out of a document in a text, and leave behind the name that would give it away.
_EXTRACTING = frozenset(
    ["SUBSTR", "SUBSTRING", "LEFT", "RIGHT", "SPLIT_PART", "REPLACE", "REGEXP_EXTRACT", "LPAD", "RPAD", "HEX"]
)
_TRIMMING = frozenset({"TRIM", "LTRIM", "RTRIM"})


class Read(NamedTuple):
    node: Path | Variable
    is_extracted: bool


def _extracts(node: Node) -> bool:
    if isinstance(node, Call):
        return node.name in _EXTRACTING or (node.name in _TRIMMING and len(node.operands) > 1)
    return isinstance(node, Cast) and node.type_name.upper() == "BLOB"


def reads_of(node: Node, is_extracted: bool = False) -> Iterator[Read]:
    if isinstance(node, Path | Variable):
        yield Read(node, is_extracted)
    for operand in node.operands:
        yield from reads_of(operand, is_extracted or _extracts(node))


def without_constants(condition: str, replacement: str) -> str:
    """The same expression with each of its constants replaced."""
    try:
        constants = [node for node in parse(condition).walk() if isinstance(node, Literal)]
    except ExpressionError:
        return replacement
    for start, end in sorted({(each.start, each.end) for each in constants if each.start < each.end})[::-1]:
        condition = condition[:start] + replacement + condition[end:]
    return condition


def window_key(shape: StreamShape) -> list[str]:
    return [str(path.parts[-1]) for path in parse_keep(shape.keep, shape.columns).per] if shape.keep else []


class ColumnRead(NamedTuple):
    stream: str
    column: str  # or the name of ROW_TIME
    is_extracted: bool = False


class SelectLineage:
    """For a SELECT that has been planned, so that its names are known to hold."""

    def __init__(self, select: Select, catalogue: Mapping[str, StreamShape]) -> None:
        self._scope = scope = Scope(select, catalogue)
        target = catalogue.get(select.target or "")
        selection = Selection(select, scope, target.columns if target else None)
        conditions = [scope.resolve(select.where)] if select.where else []
        conditions += filter(None, [selection.written_having])
        pairs = [
            (scope.resolve(left, in_on=True), scope.resolve(right, in_on=True))
            for left, right in (select.matching.equalities if select.matching else ())
        ]
        per = [
            scope.own_column(number, path)
            for number, source in enumerate(select.reads)
            for path in (source.keep.per if source.keep else ())
        ]
        # What decides which results there are.
        self.tested = self._reads(
            *conditions, *(side for pair in pairs for side in pair), *selection.keys, *per
        )
        self._equal = [self._reads(*pair) for pair in pairs] + [
            self._reads(node)
            for condition in conditions
            for node in condition.walk()
            if isinstance(node, Operation) and node.operator in ("=", "IN", "IS")
        ]
        written = dict(zip((each.name for each in selection.columns), selection.written_values, strict=True))
        self.columns = {name: self._with_equals(self._reads(value)) for name, value in written.items()}
        self.computed_from = self._reads(*(each for each in written.values() if not isinstance(each, Field)))

    def _reads(self, *nodes: Node) -> set[ColumnRead]:
        scope = self._scope
        return {
            ColumnRead(scope.sources[field.source].written.stream.text, scope.name_of(field), is_extracted)
            for node in nodes
            for field, is_extracted in reads_of(node)
            if isinstance(field, Field)
        }

    def _with_equals(self, reads: set[ColumnRead]) -> set[ColumnRead]:
        """After `WHERE a.card = b.number`, the number is the card."""
        size = 0
        while size < len(reads):
            size, named = len(reads), {each[:2] for each in reads}
            is_extracted = any(each.is_extracted for each in reads)
            for group in self._equal:
                if any(each[:2] in named for each in group):
                    reads |= {each._replace(is_extracted=each.is_extracted or is_extracted) for each in group}
        return reads
