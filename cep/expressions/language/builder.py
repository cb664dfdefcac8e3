"""Makes a node of each rule in grammar.lark as the parser completes it."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from lark import Token, Transformer, v_args

from bus.text.durations import interval_of, read_interval
from bus.text.times import read_timestamp
from cep.expressions.casts import CASTS
from cep.expressions.errors import ExpressionError, closest, shortened
from cep.expressions.paths import RESERVED
from cep.expressions.tree import Call, Case, Cast, Chain, Literal, Node, Operation, Path, RowsCall, Variable

_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}
_OTHER_TYPE_NAMES = {
    "BOOL": "BOOLEAN",
    **dict.fromkeys(("INT", "SMALLINT"), "INTEGER"),
    "BIGINT": "LONG",
    **dict.fromkeys(("DOUBLE", "REAL", "DECIMAL", "NUMERIC", "NUMBER"), "FLOAT"),
    **dict.fromkeys(("TEXT", "VARCHAR", "CHAR", "STR"), "STRING"),
    **dict.fromkeys(("DATE", "DATETIME", "TIME"), "TIMESTAMP"),
    **dict.fromkeys(("BYTES", "BINARY"), "BLOB"),
}


class _Step(NamedTuple):
    part: str | int
    start: int
    end: int
    is_reserved: bool = False


_Piece = Token | Node | _Step


def _span(first: _Piece, last: _Piece | None = None) -> dict[str, Any]:
    last = first if last is None else last
    return {
        "start": first.start_pos if isinstance(first, Token) else first.start,
        "end": last.end_pos if isinstance(last, Token) else last.end,
    }


def _unquoted(token: Token) -> str:
    return token[1:-1].replace(token[0] * 2, token[0])


def _operation(operator: str, *operands: Node, last: _Piece | None = None) -> Node:
    return Operation(operator, operands=operands, **_span(operands[0], last or operands[-1]))


def _negated_if(negation: Token | None, node: Node) -> Node:
    return _operation("NOT", node) if negation else node


@v_args(inline=True)
class TreeBuilder(Transformer[Token, Node]):
    def expression(self, *operands: Node) -> Node:
        return _operation("OR", *operands)

    def conjunction(self, *operands: Node) -> Node:
        return _operation("AND", *operands)

    def negation(self, operator: Token, operand: Node) -> Node:
        return Operation(operator.upper(), operands=(operand,), **_span(operator, operand))

    signed = negation

    def comparison(self, left: Node, operator: Token, right: Node) -> Node:
        return _operation(operator.replace("<>", "!="), left, right)

    def is_test(self, value: Node, negation: Token | None, constant: Token) -> Node:
        return _negated_if(negation, _operation("IS", value, self.constant(constant)))

    def in_list(self, value: Node, negation: Token | None, *rest: Any) -> Node:
        return _negated_if(negation, _operation("IN", value, *rest[:-1], last=rest[-1]))

    def between(self, value: Node, negation: Token | None, low: Node, high: Node) -> Node:
        return _negated_if(negation, _operation("BETWEEN", value, low, high))

    def like(self, value: Node, negation: Token | None, pattern: Node, escape: Token | None) -> Node:
        if escape is None:
            return _negated_if(negation, _operation("LIKE", value, pattern))
        if len(_unquoted(escape)) != 1:
            raise self.string(escape).error("ESCAPE takes one character, as in LIKE '100!%' ESCAPE '!'")
        return _negated_if(negation, _operation("LIKE", value, pattern, self.string(escape)))

    def regexp_like(self, value: Node, negation: Token | None, pattern: Node) -> Node:
        return _negated_if(negation, Call("REGEXP_LIKE", operands=(value, pattern), **_span(value, pattern)))

    def concatenation(self, *pieces: Any) -> Node:
        operators = tuple(token.upper() for token in pieces[1::2])
        return Chain(operators, operands=pieces[::2], **_span(pieces[0], pieces[-1]))

    sum = product = concatenation

    def number(self, token: Token) -> Node:
        digits = token.rstrip("lL")
        if math.isinf(float(digits)):
            raise ExpressionError(f"{shortened(token)} is too large; numbers end near 1e308", **_span(token))
        return Literal(int(digits.lstrip("0") or 0) if digits.isdigit() else float(digits), **_span(token))

    def string(self, token: Token) -> Node:
        return Literal(_unquoted(token), **_span(token))

    def constant(self, token: Token) -> Node:
        return Literal(_CONSTANTS[token.type], **_span(token))

    def interval(self, *tokens: Token) -> Node:
        amounts = [amount.rstrip("lL") for amount in tokens[::2]]
        length = interval_of(list(zip(amounts, tokens[1::2], strict=True)))
        node = Literal(length, **_span(tokens[0], tokens[-1]))
        if length is None:
            raise node.error("the interval is too long; the longest is about 290,000 years")
        return node

    def typed_literal(self, name: Token, string: Token, unit: Token | None) -> Node:
        text = _unquoted(string) + (f" {unit}" if unit else "")
        span = _span(name, unit or string)
        if name.upper() == "TIMESTAMP":
            node = Literal(read_timestamp(text), **span)
            problem = "is not a time; write it like '2026-03-08 15:04:05+09:00', year first"
        elif name.upper() == "INTERVAL":
            node = Literal(read_interval(text), **span)
            problem = "is not an interval; write it like '1 hour 30 minutes' or '3 days 02:30'"
        elif _OTHER_TYPE_NAMES.get(name.upper()) == "TIMESTAMP":
            raise ExpressionError(
                f"write TIMESTAMP before a time, or an operator after {name}", **_span(name)
            )
        else:
            raise ExpressionError(
                f"an operator such as = or LIKE is missing between {shortened(name)} and {shortened(string)}",
                **span,
            )
        if node.value is None:
            raise ExpressionError(f"{shortened(text)!r} {problem}", **_span(string, unit))
        return node

    def name(self, token: Token) -> _Step:
        if token.type == "BACKTICKED":
            return _Step(_unquoted(token), **_span(token))
        return _Step(str(token), is_reserved=token.upper() in RESERVED, **_span(token))

    def index(self, opening: Token, number: Token, closing: Token) -> _Step:
        return _Step(int(number), **_span(opening, closing))

    def path(self, *steps: _Step) -> Node:
        if steps[0].is_reserved:
            raise ExpressionError(missing_before(str(steps[0].part)), **_span(steps[0]))
        return Path(tuple(step.part for step in steps), **_span(steps[0], steps[-1]))

    def variable(self, token: Token, *steps: _Step) -> Node:
        name, *header = token.split(".")
        parts = (*header, *(step.part for step in steps))
        return Variable(name.lower(), parts, **_span(token, steps[-1] if steps else token))

    def call(self, name: Token, *rest: Any) -> Node:
        if name.upper() in RESERVED:
            raise ExpressionError(missing_before(name), **_span(name))
        return Call(name.upper(), operands=rest[:-1], **_span(name, rest[-1]))

    def all_rows(self, name: Token, star: Token, closing: Token) -> Node:
        return RowsCall(name.upper(), **_span(name, closing))

    def distinct(self, name: Token, value: Node, closing: Token) -> Node:
        return RowsCall(name.upper(), operands=(value,), **_span(name, closing))

    def cast(self, name: Token, value: Node, target: Token, closing: Token) -> Node:
        if name.upper() != "CAST":
            raise ExpressionError(f"{shortened(name)} takes no AS; write CAST(value AS type)", **_span(name))
        return Cast(type_named(target, **_span(target)), operands=(value,), **_span(name, closing))

    def case(self, opening: Token, tested: Node | None, *rest: Any) -> Node:
        *branches, otherwise, closing = rest
        operands = (*([tested] if tested else []), *branches, otherwise or Literal(None, **_span(closing)))
        return Case(tested is not None, operands=operands, **_span(opening, closing))

    def group(self, opening: Token, inner: Node, closing: Token) -> Node:
        return replace(inner, **_span(opening, closing))


def type_named(word: str, start: int, end: int) -> str:
    name = word.upper()
    if name not in CASTS:
        meant = _OTHER_TYPE_NAMES.get(name) or closest(name, CASTS) or f"one of {', '.join(CASTS)}"
        raise ExpressionError(f"there is no type {shortened(word)}; use {meant}", start, end)
    return name


def missing_before(keyword: str) -> str:
    return f"a value is missing before {keyword.upper()}; for a field of that name, write `{keyword}`"
