"""The values of many keys at one moment, which many rules look through."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from cep.rules.definition import Bound, Key, Values


class Readings(dict[Key, Values]):
    def __init__(self, readings: Iterable[tuple[Key, Values]]) -> None:
        super().__init__(readings)
        self._sorted: dict[str, list[tuple[Any, Key]]] = {}

    def within(self, bound: Bound) -> list[Key]:
        """The keys whose number lies on this side of the bound, or on it. Each name is sorted once."""
        if bound.name not in self._sorted:
            pairs = [(values[bound.name], key) for key, values in self.items()]
            numbers = [pair for pair in pairs if type(pair[0]) in (int, float) and pair[0] == pair[0]]
            self._sorted[bound.name] = sorted(numbers, key=itemgetter(0))
        ordered = self._sorted[bound.name]
        if bound.is_lower:
            return [key for _, key in ordered[bisect_left(ordered, bound.value, key=itemgetter(0)) :]]
        return [key for _, key in ordered[: bisect_right(ordered, bound.value, key=itemgetter(0))]]
