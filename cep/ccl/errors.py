from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

from bus.errors import BusboardError
from bus.limits import read_limit
from cep.expressions.errors import ExpressionError, closest, shortened

MAX_QUERY_ROWS = read_limit("BUSBOARD_MAX_QUERY_ROWS", 1_000_000)

_LISTED_NAMES = 12


class CclError(BusboardError):
    """A mistake in `program[start:end]`, counted in characters. `line` counts from 1."""

    def __init__(self, message: str, start: int = 0, end: int = 0, line: int = 1) -> None:
        super().__init__(message)
        self.start = start
        self.end = end
        self.line = line


class StateLimitError(BusboardError):
    pass


class SnapshotError(BusboardError):
    pass


def past_limit(limit: int, what: str, fix: str) -> StateLimitError:
    return StateLimitError(
        f"the query needs more than {limit:,} {what}, which is its state limit "
        f"(BUSBOARD_MAX_QUERY_ROWS); {fix}"
    )


@contextmanager
def located(text: str, start: int = 0, line: int = 1) -> Iterator[None]:
    """Gives each mistake inside its line. `text` begins at that offset and line of the program."""
    try:
        yield
    except ExpressionError as error:
        line += text.count("\n", 0, max(0, error.start - start))
        raise CclError(str(error), error.start, error.end, line) from None


def unknown(kind: str, name: str, known: Collection[str], otherwise: str = "") -> str:
    by_case = {each.lower(): each for each in known}
    if meant := closest(name.lower(), by_case):
        fix = f"did you mean {by_case[meant]}?"
    elif known:
        fix = "use one of " + ", ".join(islice(known, _LISTED_NAMES)) + ", …" * (len(known) > _LISTED_NAMES)
    else:
        fix = otherwise
    return f"there is no {kind} {shortened(name)}; {fix}"
