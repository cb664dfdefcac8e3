"""One holder's columns as one role may see them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bus.masks import MASK
from cep.columns import Row
from cep.expressions import ExpressionError
from cep.expressions.language.parser import parse
from cep.expressions.tree import Path
from cep.lineage import without_constants
from portal.core.errors import ParameterError
from portal.lineage.edges import NOWHERE, TIME, Holder
from portal.lineage.exposure import Exposure, Level

MASKED_CONSTANT = "'(masked value)'"


@dataclass(frozen=True)
class ColumnMasks:
    """False for a role without masks, and then it changes nothing."""

    exposure: Exposure | None = None
    holder: Holder = NOWHERE

    def __bool__(self) -> bool:
        return self.exposure is not None

    def level(self, name: str) -> Level:
        return self.exposure.level(self.holder.key, self.holder.id_of(name)) if self.exposure else Level.CLEAR

    def hides(self, name: str) -> bool:
        return self.level(name) >= Level.UNKNOWN

    @property
    def highest(self) -> Level:
        return self.exposure.highest(self.holder.key) if self.exposure else Level.CLEAR

    @property
    def hides_time(self) -> bool:
        """Whatever a row's time came from, it is known to be a time, so only a masked field hides it."""
        return self.level(TIME) is Level.MASKED

    def holds_masked(self, value: Any) -> bool:
        """Whether it is a document with a masked field in it. A measurement may have such texts as its parts."""
        if isinstance(value, dict):
            return any(map(self.holds_masked, (*value, *value.values())))
        return isinstance(value, str) and self.exposure is not None and self.exposure.mask.occurs_in(value)

    def value(self, name: str, value: Any) -> Any:
        return self._at(self.level(name), value)

    def _at(self, level: Level, value: Any) -> Any:
        return MASK if level >= Level.UNKNOWN or (level and self.holds_masked(value)) else value

    def record(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.value(name, each) for name, each in values.items()} if self else values

    def rows(self, names: Iterable[str], rows: list[Row]) -> list[Row]:
        if not (self and any(levels := list(map(self.level, names)))):
            return rows
        return [tuple(map(self._at, levels, row)) for row in rows]

    def refuse(self, part: str, names: Iterable[str], use: str) -> None:
        """The rows that a test of a hidden column lets through would tell its values."""
        for name in filter(self.hides, sorted(names) if self else ()):
            raise ParameterError(
                part, f"{name} is masked for your role, so it cannot {use}; use another column"
            )

    def condition(self, text: str) -> str:
        """Somebody else's condition, which may spell a hidden value out."""
        return (
            without_constants(text, MASKED_CONSTANT)
            if self and any(map(self.hides, names_in(text)))
            else text
        )


def paths_in(expression: str) -> Sequence[tuple[str | int, ...]]:
    try:
        return (
            [node.parts for node in parse(expression).walk() if isinstance(node, Path)] if expression else []
        )
    except ExpressionError:  # whoever compiles it says what is wrong
        return []


def names_in(expression: str) -> set[str]:
    return {str(path[0]) for path in paths_in(expression)}


NO_MASKS = ColumnMasks()
