"""The names that users give to things. Importing this loads no Django."""

from collections.abc import Iterable
from difflib import get_close_matches

# Names become parts of routes and of Redis keys.
NAME_PATTERN = r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z"
NAME_PROBLEM = "%(value)r is not a valid name; use up to 64 letters, digits, dots, hyphens and underscores"


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(choices)}"


def unused_name(name: str, taken: Iterable[str]) -> str:
    names = set(taken)
    return next(
        each for each in (name, *(f"{name}{n}" for n in range(2, len(names) + 3))) if each not in names
    )
