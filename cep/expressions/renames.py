"""Changing names in a user's text, and nothing else of it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cep.expressions.errors import ExpressionError
from cep.expressions.language.parser import parse
from cep.expressions.paths import path_text
from cep.expressions.tree import Path

_AROUND = "() \t\r\n"


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, new in sorted(set(edits), reverse=True):
        text = text[:start] + new + text[end:]
    return text


def path_edit(text: str, path: Path, new: str) -> Edit:
    """A path's place takes in the brackets around it, which must stay."""
    own = text[path.start : path.end]
    return Edit(path.end - len(own.lstrip(_AROUND)), path.start + len(own.rstrip(_AROUND)), new)


def renamed_expression(text: str, new_names: Mapping[str, str]) -> str:
    """`new_names` is by old name. A text that does not parse stays as it is."""
    try:
        paths = [node for node in parse(text).walk() if isinstance(node, Path)]
    except ExpressionError:
        return text
    return edited(
        text,
        (
            path_edit(text, each, path_text([new_names[name], *each.parts[1:]]))
            for each in paths
            if (name := str(each.parts[0])) in new_names
        ),
    )
