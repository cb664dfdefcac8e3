"""From text to tree."""

from functools import cache
from threading import Lock

from lark import Lark, Token, UnexpectedInput

from bus.limits import MAX_NESTING, read_limit
from cep.expressions.errors import ExpressionError
from cep.expressions.language.builder import TreeBuilder
from cep.expressions.language.mistakes import CLOSERS, OPENERS, explain
from cep.expressions.tree import TOO_DEEP, Node

MAX_EXPRESSION_CHARACTERS = read_limit("BUSBOARD_MAX_EXPRESSION_CHARACTERS", 100_000)

_PREFIXES = frozenset({"NOT", "PLUS", "MINUS"})
# Lark reads its grammar with `ast.parse`, which can fail in two threads at once on Python 3.11 (gh-106905).
_building = Lock()


@cache
def _parser() -> Lark:
    return Lark.open(
        "grammar.lark", rel_to=__file__, start="expression", parser="lalr", transformer=TreeBuilder()
    )


def parse(text: str, start: int = 0, end: int | None = None) -> Node:
    """Reads `text[start:end]`. The offsets in nodes and errors count from the beginning of `text`."""
    end = len(text) if end is None else end
    if end - start > MAX_EXPRESSION_CHARACTERS:
        raise ExpressionError(
            f"the expression has {end - start:,} characters; shorten it to {MAX_EXPRESSION_CHARACTERS:,} "
            "(BUSBOARD_MAX_EXPRESSION_CHARACTERS)",
            start + MAX_EXPRESSION_CHARACTERS,
            end,
        )
    with _building:
        grammar = _parser()
    parser = grammar.parse_interactive(text[start:end])
    taken: list[Token] = []
    unclosed: list[Token] = []
    prefixes = 0
    token = None
    try:
        for token in parser.lexer_thread.lex(parser.parser_state):  # type: ignore[no-untyped-call]
            token.start_pos += start
            token.end_pos += start
            parser.feed_token(token)
            taken.append(token)
            if token.type in OPENERS:
                unclosed.append(token)
            elif token.type in CLOSERS:
                unclosed.pop()
            prefixes = prefixes + 1 if token.type in _PREFIXES else 0
            # The tree refuses depth too, but only once the innermost level has been read.
            if len(unclosed) > MAX_NESTING or prefixes > MAX_NESTING + 1:
                raise ExpressionError(TOO_DEEP, token.start_pos, token.end_pos)
        tree: Node = parser.feed_eof()  # type: ignore[no-untyped-call]
    except UnexpectedInput as error:
        at_end = getattr(error, "token", None) is not None and error.token.type == "$END"  # type: ignore[attr-defined]
        # A token that the lexer itself refused has not been moved by `start`.
        is_moved = token is not None and getattr(error, "token", None) is token
        position = end if at_end else (error.pos_in_stream or 0) + (0 if is_moved else start)
        raise explain(text[:end], position, taken, unclosed) from None
    return tree
