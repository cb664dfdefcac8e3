"""What stands for a kind that a stored bus has, while the package that brought it is gone or broken."""

from collections.abc import Iterable
from typing import NoReturn

from bus.subjects import Matcher, Syntax
from bus.transports import KINDS
from bus.transports.base import BusKind, Option, OptionError, Options


class _UnknownSyntax(Syntax):
    """Nobody can say what a pattern means, so masks that have one apply everywhere."""

    def overlap(self, first: str, second: str) -> bool:
        return True

    def covers(self, wide: str, narrow: str) -> bool:
        return False

    def matcher(self, patterns: Iterable[str]) -> Matcher:
        has_any = bool(list(patterns))
        return lambda subject: has_any


def missing_kind(name: str, options: Iterable[Option]) -> BusKind:
    """Its bus can be listed, exported and deleted. Whatever would use it says what is wrong."""

    def refuse(given: Options) -> NoReturn:
        problem = f"{name!r} is not installed here; install its package and restart, or delete the bus"
        raise OptionError("kind", "; ".join([problem, *KINDS.broken]))

    return BusKind(name, f"{name} (not installed)", _UnknownSyntax(), refuse, tuple(options), refuse)
