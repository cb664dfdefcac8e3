"""From tree to closures. The caller says what a row is, and how a path or $variable is read from it."""

from collections.abc import Callable, Sequence

from cep.expressions import evaluators
from cep.expressions.calls import compile_call, compile_like
from cep.expressions.casts import CASTS
from cep.expressions.evaluators import Constant, Evaluator
from cep.expressions.operators import ARITHMETIC, negative, positive
from cep.expressions.tree import Call, Case, Cast, Chain, Literal, Node, Operation, Path, Variable

Reader = Callable[[Path | Variable], Evaluator]

# Longer results are computed for each row rather than kept, so that memory stays in step with the text.
_MAX_FOLDED_LENGTH = 1000
# However short its text, each may take a megabyte once compiled.
_MAX_REGEXES = 100


def compile_tree(tree: Node, reader: Reader) -> Evaluator:
    """`reader` is asked once for each path and $variable, and raises `node.error(...)` for an unknown one."""
    regexes = [node for node in tree.walk() if isinstance(node, Call) and node.name.startswith("REGEXP_")]
    if len(regexes) > _MAX_REGEXES:
        raise regexes[_MAX_REGEXES].error(
            f"the expression has more than {_MAX_REGEXES} regular expressions; join some of them with |"
        )
    return _compile(tree, reader)


def _compile(node: Node, reader: Reader) -> Evaluator:
    if isinstance(node, Literal):
        return Constant(node.value)
    if isinstance(node, Path | Variable):
        return reader(node)
    operands = [_compile(operand, reader) for operand in node.operands]
    evaluate = _combine(node, operands)
    if all(isinstance(operand, Constant) for operand in operands):
        value = evaluate(None)
        if not isinstance(value, str | bytes) or len(value) <= _MAX_FOLDED_LENGTH:
            return Constant(value)
    return evaluate


def _combine(node: Node, operands: Sequence[Evaluator]) -> Evaluator:
    match node:
        case Operation():
            return _operation(node, operands)
        case Chain():
            steps = zip([ARITHMETIC[operator] for operator in node.operators], operands[1:], strict=True)
            return evaluators.chain(operands[0], list(steps))
        case Call():
            return compile_call(node, operands)
        case Cast():
            return evaluators.applied(CASTS[node.type_name], operands[0])
        case Case(tests_a_value=True):
            return evaluators.choice(operands[0], operands[1:])
        case Case():
            return evaluators.choice(None, operands)
    raise TypeError(f"{type(node).__name__} is not an expression")


def _operation(node: Operation, operands: Sequence[Evaluator]) -> Evaluator:
    match node.operator:
        case "AND" | "OR":
            return evaluators.connective(node.operator == "OR", operands)
        case "NOT":
            return evaluators.negation(*operands)
        case "+" | "-":
            return evaluators.applied(negative if node.operator == "-" else positive, *operands)
        case "IS":
            return evaluators.identity_test(operands[0], operands[1](None))
        case "IN":
            return evaluators.membership(operands[0], operands[1:])
        case "BETWEEN":
            return evaluators.between(*operands)
        case "LIKE":
            return compile_like(node, operands)
        case _:
            return evaluators.comparison(node.operator, *operands)
