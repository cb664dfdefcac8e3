"""MQTT's topics and filters."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from bus.subjects import SubjectError, Syntax

MAX_STRING_BYTES = 65_535

# A broker may close the connection over a control character or a non-character, and Mosquitto does.
_PLANE_ENDS = "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
_UNSENDABLE = re.compile(rf"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")


def string_problem(text: str) -> str | None:
    """Why MQTT cannot carry this text, if that is so."""
    if found := _UNSENDABLE.search(text):
        return f"holds the character U+{ord(found[0]):04X}, which MQTT does not allow; remove it"
    if len(text.encode()) > MAX_STRING_BYTES:
        return f"is longer than the {MAX_STRING_BYTES:,} bytes that MQTT takes; shorten it"
    return None


class MqttSyntax(Syntax):
    """`#` also matches its parent, levels may be empty, and a leading wildcard skips topics that begin `$`."""

    def trim(self, typed: str) -> str:
        return typed

    def matches_all(self, pattern: str) -> bool:
        return False

    def check_subject(self, subject: str) -> None:
        self._check_elements(subject)
        if self.one in subject or self.rest in subject:
            raise SubjectError(f"topic {subject!r} holds a wildcard; publish to one topic, without + or #")

    def _check_pattern(self, pattern: str) -> None:
        super()._check_pattern(pattern)
        for level in self.split(pattern):
            if len(level) > 1 and (self.one in level or self.rest in level):
                raise SubjectError(
                    f"pattern {pattern!r} has a wildcard inside {level!r}; "
                    "it must be a whole level, as in plant/+/temperature or plant/#"
                )

    def _check_elements(self, subject: str) -> None:
        if not subject:
            raise SubjectError("the topic is empty; give one such as orders/new")
        if problem := string_problem(subject):
            raise SubjectError(f"topic {subject[:80]!r} {problem}")

    def overlap(self, first: str, second: str) -> bool:
        if first.startswith("$") != second.startswith("$"):
            return False
        for a, b in zip_longest(self.split(first), self.split(second)):
            if self.rest in (a, b):
                return True
            if a is None or b is None or (a != b and self.one not in (a, b)):
                return False
        return True

    def _expression(self, pattern: str) -> str:
        guard = r"(?!\$)" if pattern.startswith((self.one, self.rest)) else ""
        if pattern.endswith("/#"):
            return f"{guard}{super()._expression(pattern[:-2])}(?:/.*)?"
        return guard + super()._expression(pattern)


# Topics that begin with $ are the broker's, such as $SYS/, $CONTROL/ and $aws/.
MQTT_SYNTAX = MqttSyntax("/", "+", "#", inbox_prefix=None, control=r"\$", control_example="$CONTROL/#")


def without_overlaps(patterns: Iterable[str]) -> dict[str, list[str]]:
    """Filters of which no two match the same topic, each with the patterns that it covers.

    For overlapping subscriptions some brokers send one copy and some several, and 3.1.1 cannot tell a
    copy from a second message. So overlapping patterns become one filter, a wider one if need be.
    """
    covers: dict[str, list[str]] = {}
    for pattern in patterns:
        cover, covered = pattern, [pattern]
        while other := next((each for each in covers if MQTT_SYNTAX.overlap(each, cover)), None):
            cover, covered = _narrowest_cover(other, cover), covers.pop(other) + covered
        covers[cover] = covered
    return covers


def _narrowest_cover(first: str, second: str) -> str:
    levels: list[str] = []
    for a, b in zip_longest(first.split("/"), second.split("/")):
        if "#" in (a, b):
            return "/".join([*levels, "#"])
        levels.append(a if a == b else "+")
    return "/".join(levels)


def without_redundant(patterns: list[str]) -> list[str]:
    """Leaves out each that the others cover between them, as `+` and `+/+/#` do `plant/#`."""
    depth, kept = max(each.count("/") for each in patterns), list(patterns)
    for pattern in patterns:
        others = [each.split("/") for each in kept if each != pattern and MQTT_SYNTAX.overlap(each, pattern)]
        if all(any(_covers(each, part) for each in others) for part in _parts(pattern.split("/"), depth)):
            kept.remove(pattern)
    return kept


def _parts(levels: list[str], depth: int) -> Iterator[list[str]]:
    """`a/#` as `a` and `a/+/#`, and so on until the # stands at this depth."""
    while levels[-1] == "#" and len(levels) <= depth:
        if len(levels) > 1:
            yield levels[:-1]
        levels = [*levels[:-1], "+", "#"]
    yield levels


def _covers(wide: list[str], narrow: list[str]) -> bool:
    for a, b in zip_longest(wide, narrow):
        if a == "#":
            return True
        if b in (None, "#") or a not in ("+", b):
            return False
    return True
