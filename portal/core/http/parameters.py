"""Reading a request's names and times, with errors that say how to mend them."""

from collections.abc import Mapping
from typing import TypeVar

from bus.errors import BusboardError
from bus.times import parse_time
from cep.metrics.slots import EARLIEST_US, LATEST_US
from portal.core.errors import NotFoundError, ParameterError
from portal.core.names import suggestion

T = TypeVar("T")


def pick(noun: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise NotFoundError(
            f"there is no {noun} {name[:80]!r}; {suggestion(name, known) if known else 'add it first'}"
        )
    return known[name]


def time_parameter(name: str, text: str, default_us: int) -> int:
    try:
        return min(max(parse_time(text), EARLIEST_US), LATEST_US) if text else default_us
    except BusboardError as error:
        raise ParameterError(name, f"{name}: {error}") from None
