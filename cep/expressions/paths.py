"""Paths into nested values: following one, and writing one down."""

import re
from collections.abc import Sequence
from typing import Any

from bus.codecs.embedded import plain_document

# The only words that need backticks, and only at the start of a path.
RESERVED = frozenset({"AND", "OR", "NOT", "NULL", "TRUE", "FALSE", "CASE", "WHEN"})

_PLAIN_NAME = re.compile(r"[^\W\d]\w*")


def path_text(parts: Sequence[str | int]) -> str:
    """A path as a user would type it."""
    text = ""
    for part in parts:
        if isinstance(part, int):
            text += f"[{part}]"
            continue
        plain = _PLAIN_NAME.fullmatch(part) and (text or part.upper() not in RESERVED)
        text += ("." if text else "") + (part if plain else "`" + part.replace("`", "``") + "`")
    return text


def _opened(value: Any) -> Any:
    return plain_document(value) if type(value) in (str, bytes) else value


def follow(value: Any, parts: Sequence[str | int]) -> Any:
    """Text or bytes that hold a document are followed into."""
    for part in parts:
        if isinstance(part, str):
            if type(value) is not dict and type(value := _opened(value)) is not dict:
                return None
            value = value.get(part)
        elif type(items := _opened(value)) is list:
            if not -len(items) <= part < len(items):
                return None
            value = items[part]
        # In XML and Rendezvous a name that occurs once is no list, yet lines[0] must still find it.
        elif part not in (0, -1):
            return None
    return value
