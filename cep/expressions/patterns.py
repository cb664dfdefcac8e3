"""Users' patterns. They run on RE2, whose time is linear in the text whatever the pattern."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import re2

from bus.limits import MIB
from cep.expressions.errors import ExpressionError, shortened

TextTest = Callable[[str], bool]

_CACHED_PATTERNS = 64
_WILDCARDS = {"%": ".*", "_": "."}
_FIXES = {
    "invalid perl operator": "RE2 has no look-ahead or look-behind; combine two conditions with AND instead",
    "invalid escape sequence": "RE2 has no back-references, and \\z is the end of the text",
    "no argument for repetition": "write .* for any text, or put \\ before the character to find it as it is",
    "missing )": "close it, or write \\( for a parenthesis",
    "missing ]": "close it, or write \\[ for a bracket",
    "invalid repetition size": "repeat at most 1000 times",
}


class PatternError(ExpressionError):
    """Here `start` and `end` count within the pattern."""


def utf8(text: str) -> bytes:
    # JSON can hold half a surrogate pair, which RE2's wrapper would raise on.
    return text.encode(errors="replace")


@lru_cache(maxsize=_CACHED_PATTERNS)
def compile_regex(pattern: str, *, groups: bool = False) -> Any:
    """An RE2 expression for searching UTF-8 bytes."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = not groups
    options.max_mem = MIB
    try:
        return re2.compile(utf8(pattern), options)
    except re2.error as error:
        reason = error.args[0]
        problem, _, part = (
            reason.decode(errors="replace") if isinstance(reason, bytes) else reason
        ).partition(": ")
    fix = next(
        (fix for known, fix in _FIXES.items() if problem.startswith(known)),
        "put \\ before a character to find it as it is",
    )
    part = part if part and part in pattern else pattern
    start = pattern.find(part)
    if problem.startswith("pattern too large"):
        raise PatternError("the pattern is too large; shorten it, or repeat less", 0, len(pattern))
    raise PatternError(
        f"the regular expression is wrong at {shortened(part)} ({problem}); {fix}", start, start + len(part)
    )


def regex_test(pattern: str) -> TextTest:
    search = compile_regex(pattern).search
    return lambda text: search(utf8(text)) is not None


@lru_cache(maxsize=_CACHED_PATTERNS)
def like_test(pattern: str, escape: str = "") -> TextTest:
    core = pattern.strip("%")
    if "%" in core or "_" in core or (escape and escape in pattern):
        match = compile_regex(_like_as_regex(pattern, escape)).fullmatch
        return lambda text: match(utf8(text)) is not None
    if pattern.startswith("%"):
        return (lambda text: core in text) if pattern.endswith("%") else (lambda text: text.endswith(core))
    return (lambda text: text.startswith(core)) if pattern.endswith("%") else core.__eq__


def _like_as_regex(pattern: str, escape: str) -> str:
    pieces = ["(?s)"]
    characters = iter(pattern)
    for character in characters:
        if character == escape:
            character = next(characters, "")
            if not character:
                raise PatternError(
                    f"the pattern ends in its escape character; write {escape * 2} to match one"
                )
        elif character in _WILDCARDS:
            pieces.append(_WILDCARDS[character])
            continue
        pieces.append(re2.escape(utf8(character)).decode())
    return "".join(pieces)
