"""${markers}: variables, a row's columns, and generators."""

import re
import uuid
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from random import Random
from typing import NamedTuple

from bus.codecs.field_forms import FORMS
from bus.fields import FieldType
from bus.programs.definition import ProgramError, UnknownMarkerError
from bus.times import format_time, now_us

Reader = Callable[[], str]

_MARKER = re.compile(r"\$\$\{|\$\{([^{}]*)(\}?)")
_CALL = re.compile(r"(random|choice)\((.*)\)", re.IGNORECASE | re.DOTALL)
_NUMBER = re.compile(r"-?\d{1,18}(?:\.(\d{1,15}))?")


def marker_names(text: str) -> set[str]:
    return {match[1].partition(":")[0].strip() for match in _MARKER.finditer(text) if match[1]}


class Marker(NamedTuple):
    text: str
    read: Reader
    # What a value that is only this marker becomes, as in ${qty:I32}.
    type: FieldType | None
    # It only ever gives a whole number, which needs neither escaping nor checking.
    is_count: bool


class Markers:
    """Whoever sends moves `counter`, `iteration` and `row` on, and every marker's reader sees that."""

    def __init__(self, variables: Mapping[str, str], columns: Collection[str] = (), seed: int = 0) -> None:
        self.counter = self.iteration = 1
        self.row: Mapping[str, str] = {}
        self.random = random = Random(seed or None)
        self._counts: dict[str, Reader] = {
            "counter": lambda: str(self.counter),
            "iteration": lambda: str(self.iteration),
        }
        self._readers: dict[str, Reader] = {
            **self._counts,
            "uuid": lambda: str(uuid.UUID(int=random.getrandbits(128), version=4)),
            "now": lambda: format_time(now_us()),
            "random": lambda: repr(random.random()),
            **{name: value.__str__ for name, value in variables.items()},
            **{name: self._column(name) for name in columns},
        }

    def _column(self, name: str) -> Reader:
        return lambda: self.row.get(name, "")

    def split(self, text: str) -> list[str | Marker]:
        """Literal text and markers in turn, beginning and ending with text."""
        parts: list[str | Marker] = []
        literal, end = "", 0
        for match in _MARKER.finditer(text):
            literal, end = literal + text[end : match.start()], match.end()
            if match[1] is None:
                literal += "${"
            elif not match[2]:
                raise ProgramError(
                    f"the marker {match[0][:40]!r} is not closed; add }}, or write $${{ for ${{ itself"
                )
            else:
                parts, literal = [*parts, literal, self._marker(match[0], match[1].strip())], ""
        return [*parts, literal + text[end:]]

    def reader(self, text: str) -> Reader:
        parts = self.split(text)
        return joined([part if isinstance(part, str) else part.read for part in parts])

    def _marker(self, text: str, inside: str) -> Marker:
        name, _, suffix = inside.rpartition(":")
        kind = next((each for each in FORMS if name and each == suffix.strip().upper()), None)
        name = name.strip() if kind else inside
        read = self._named(name) or self._call(name)
        if read is None:
            close = get_close_matches(name[:60], self._readers, n=1)
            fix = f"did you mean ${{{close[0]}}}?" if close else "define it as a variable or a column"
            raise UnknownMarkerError(f"the marker {text[:60]} is not known; {fix}")
        return Marker(text, read, kind, read in self._counts.values())

    def _named(self, name: str) -> Reader | None:
        in_any_case = (
            read for known, read in reversed(self._readers.items()) if known.casefold() == name.casefold()
        )
        return self._readers.get(name) or next(in_any_case, None)

    def _call(self, text: str) -> Reader | None:
        if not (match := _CALL.fullmatch(text)):
            return None
        arguments = [each.strip() for each in match[2].split(",")]
        if match[1].lower() == "choice":
            return lambda: self.random.choice(arguments)
        bounds = [self._named(each) or each.__str__ for each in arguments]
        return lambda: self._between(text, [read().strip() for read in bounds])

    def _between(self, call: str, bounds: list[str]) -> str:
        numbers = [match for each in bounds if (match := _NUMBER.fullmatch(each))]
        if not len(bounds) == len(numbers) == 2 or float(bounds[0]) > float(bounds[1]):
            raise ProgramError(
                f"${{{call}}} has {', '.join(bounds)[:60]}; give a lower and a higher number, as in random(1, 9.50)"
            )
        if decimals := max(len(match[1] or "") for match in numbers):
            return f"{self.random.uniform(*map(float, bounds)):.{decimals}f}"
        return str(self.random.randint(*map(int, bounds)))


def joined(parts: list[str | Reader]) -> Reader:
    form = "".join(part.replace("%", "%%") if isinstance(part, str) else "%s" for part in parts)
    match [part for part in parts if not isinstance(part, str)]:
        case []:
            return (form % ()).__str__
        case [only]:
            return lambda: form % only()
        case [first, second]:
            return lambda: form % (first(), second())
        case readers:
            return lambda: form % tuple([read() for read in readers])
