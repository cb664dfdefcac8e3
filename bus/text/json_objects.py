"""The objects of a JSON file, one at a time: on a line each, indented, or in an array."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from bus.text.encodings import TextError

T = TypeVar("T")

# Read lines in parts of this length, so that an array on one line is never in memory whole.
PART_CHARACTERS = 1 << 20

# Files that were joined have a byte-order mark at each seam, and DOS tools end theirs with Ctrl-Z.
_between = re.compile(r"[\s,\[\]\ufeff\x1a]*+")
_up_to_brace = re.compile(r'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+')
_rest_of_string = re.compile(r'(?:[^"\\]++|\\.)*+')


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at


class _Object:
    """Finds where an object ends. Whether it is JSON is for its parser to say."""

    def __init__(self, line: int) -> None:
        self.line, self.pieces = line, list[str]()
        self.characters = self.escapes = self._depth = 0
        self._is_in_string = self._is_escaped = False

    def take(self, part: str, start: int) -> int | None:
        """Where in `part` it ends, if it does."""
        end = self._scan(part, start)
        self.pieces.append(piece := part[start:end])
        self.characters += len(piece)
        self.escapes += piece.count("\\")
        return end

    def _scan(self, part: str, at: int) -> int | None:
        # A line that was cut short must not swallow the rest of the file.
        last = self.pieces[-1] if self.pieces else ""
        if part[0] == "{" and last.endswith("\n") and last.rstrip()[-1:] not in ":,[":
            return at
        at, self._is_escaped = at + self._is_escaped, False
        while (at := _end(_rest_of_string if self._is_in_string else _up_to_brace, part, at)) < len(part):
            sign, at = part[at], at + 1
            if sign == '"':
                self._is_in_string = not self._is_in_string
            elif sign == "\\":
                self._is_escaped = True
            else:
                self._depth += 1 if sign == "{" else -1
                if not self._depth:
                    return at
        return len(part) if self._is_in_string and part.endswith("\n") else None


def read_objects(
    parts: Iterable[str], parse: Callable[[str], T], size_problem: Callable[[int, int], str | None], fix: str
) -> Iterator[tuple[int, T]]:
    """Each with the line on which it starts. `parts` are lines, or parts of lines. Raises TextError.

    `parse` raises ValueError. `size_problem` is given an object's characters so far, and its backslashes.
    """

    def parsed(found: _Object) -> tuple[int, T]:
        text = "".join(found.pieces)
        found.pieces.clear()
        try:
            return found.line, parse(text)
        except (ValueError, RecursionError) as error:
            shown = " ".join(text[:200].split())[:60]
            line = found.line + min(getattr(error, "lineno", 1) - 1, text.rstrip().count("\n"))
            reason = "it is too deep" if type(error) is RecursionError else getattr(error, "msg", error)
            raise TextError(f"{shown!r} is not JSON ({reason}); {fix}", line) from None

    line, open_arrays = 1, 0
    current: _Object | None = None
    for part in parts:
        at = 0
        if current is None and part[0] == "{" and part.endswith("}\n"):
            try:
                whole = parse(part)
            except (ValueError, RecursionError):
                pass
            else:
                yield line, whole
                at = len(part)
        while at < len(part):
            if current is None:
                start, at = at, _end(_between, part, at)
                open_arrays += part.count("[", start, at) - part.count("]", start, at)
                if at == len(part) or part.startswith(("#", "//"), at):
                    break
                if part[at] != "{":
                    raise TextError(f"{part[at : at + 60].strip()!r} is not a JSON object; {fix}", line)
                current = _Object(line)
            end = current.take(part, at)
            if problem := size_problem(current.characters, current.escapes):
                raise TextError(problem, current.line)
            if end is None:
                break
            yield parsed(current)
            current, at = None, end
        line += part.endswith("\n")
    if current:
        yield parsed(current)
    if open_arrays > 0:
        raise TextError("the file ends before its array does; if nothing is missing, add a ]", line)
