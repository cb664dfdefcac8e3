from collections.abc import Iterable
from difflib import get_close_matches

from bus.errors import BusboardError

_QUOTED_CHARACTERS = 40


class ExpressionError(BusboardError):
    """A mistake in `text[start:end]`, counted in characters."""

    def __init__(self, message: str, start: int = 0, end: int = 0) -> None:
        super().__init__(message)
        self.start = start
        self.end = end


def shortened(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…"


def closest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(shortened(word), known, n=1, cutoff=0.7)), None)
