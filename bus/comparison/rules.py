"""What counts as a difference."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import re2

from bus.comparison.paths import PathPattern
from bus.errors import BusboardError
from bus.fields import FieldPath
from bus.files.base import instead_of
from bus.limits import MIB


class RulesError(BusboardError):
    pass


class Tolerance(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Numbers are the same if they lie within either amount. `relative` is a share of the first one."""

    path: str = ""  # every number
    absolute: float = 0.0
    relative: float = 0.0

    def __post_init__(self) -> None:
        if self.path:
            PathPattern(self.path)
        for amount in (self.absolute, self.relative):
            if not 0 <= amount < math.inf:
                raise ValueError(f"the tolerance is {amount}; give a number of 0 or more, such as 0.01")


class Pattern(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The values at the path need not be equal, but each must match as a whole."""

    path: str
    pattern: str

    def __post_init__(self) -> None:
        PathPattern(self.path)
        _compiled(self.pattern)

    def matches(self, text: str) -> bool:
        return _compiled(self.pattern).fullmatch(text.encode()) is not None


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, MIB
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(
            f"the pattern {pattern[:60]!r} cannot be read ({reason}); put \\ before a character to match it as it is"
        ) from None


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    ignore: tuple[str, ...] = ()
    ignore_field_order: bool = False
    ignore_item_order: bool = False
    ignore_message_order: bool = False
    tolerances: tuple[Tolerance, ...] = ()
    patterns: tuple[Pattern, ...] = ()
    compare_subjects: bool = True
    compare_replies: bool = False  # an inbox is new in every run
    compare_headers: bool = True

    def __post_init__(self) -> None:
        for path in self.ignore:
            PathPattern(path)


_EXAMPLES = {
    "": "ignore: [sent_at]",
    "ignore": 'ignore: [sent_at, "**.id"]',
    "tolerances": "tolerances: [{path: price, absolute: 0.01}, {relative: 0.001}]",
    "patterns": "patterns: [{path: id, pattern: 'ORD-[0-9]+'}]",
}
_PARTS: dict[str, type[msgspec.Struct]] = {"tolerances": Tolerance, "patterns": Pattern}
_PROBLEM = re.compile(r"(?P<problem>.*?)(?: - at (?:`key` in )?`\$\.?(?P<place>(?P<key>\w*).*)`)?", re.DOTALL)


def read_rules(data: object) -> Rules:
    """From plain JSON or YAML values; None gives the defaults. `msgspec.to_builtins` is the way back."""
    try:
        # Not strict, since YAML takes 1e-6 for text.
        return msgspec.convert({} if data is None else data, Rules, strict=False)
    except msgspec.ValidationError as error:
        found = _PROBLEM.fullmatch(str(error))
        assert found
        problem, place, key = found["problem"], found["place"], found["key"] or ""
        if (unknown := problem.removeprefix("Object contains unknown field ")) != problem:
            unknown = unknown.strip("`")
            fix = instead_of(unknown, _PARTS.get(key, Rules).__struct_fields__)
            problem = f"the key {unknown[:60]!r} is not known; {fix}"
        elif error.__cause__ is None:
            problem = f"{problem[0].lower()}{problem[1:]}; write it like {_EXAMPLES.get(key, f'{key}: true')}"
        raise RulesError(f"{place}: {problem}" if place else problem) from None


class PathRule(NamedTuple):
    is_ignored: bool
    tolerance: Tolerance | None
    pattern: Pattern | None


@lru_cache(maxsize=16)
def treatments(rules: Rules) -> Callable[[FieldPath], PathRule]:
    """What the rules say of each path. The last that covers it wins, and a path wins over none."""
    ignored = [PathPattern(path) for path in rules.ignore]
    tolerances = [(PathPattern(each.path), each) for each in reversed(rules.tolerances) if each.path]
    general = next((each for each in reversed(rules.tolerances) if not each.path), None)
    patterns = [(PathPattern(each.path), each) for each in reversed(rules.patterns)]

    @lru_cache(maxsize=8192)
    def treatment(path: FieldPath) -> PathRule:
        return PathRule(
            any(each.covers(path) for each in ignored),
            next((each for place, each in tolerances if place.covers(path)), general),
            next((each for place, each in patterns if place.covers(path)), None),
        )

    return treatment
