"""When an action runs."""

from typing import Literal, NamedTuple

from cep.rules.evaluator import Change

Repeat = Literal["once", "every_match", "recurring"]


class Cadence(NamedTuple):
    on_set: bool
    on_clear: bool
    repeat: Repeat = "once"
    every_us: int = 0
    # The repeats after the first; None for no end.
    max_count: int | None = None

    def _may_repeat(self, repeats: int) -> bool:
        return self.on_set and (self.max_count is None or repeats < self.max_count)

    def runs_on(self, change: Change, repeats: int = 0) -> bool:
        if change is Change.MATCH:
            return self.repeat == "every_match" and self._may_repeat(repeats)
        return self.on_set if change is Change.SET else self.on_clear and change is Change.CLEAR

    def next_repeat_us(self, last_us: int, repeats: int) -> int | None:
        """For as long as the incident lasts."""
        return last_us + self.every_us if self.repeat == "recurring" and self._may_repeat(repeats) else None
