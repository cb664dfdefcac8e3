"""What small devices print in place of JSON: `nan`, a comma too many, a C string's padding. See docs/formats.md."""

import json
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from typing import NamedTuple

from bus.codecs.base import CodecError, too_deep
from bus.fields import Field, FieldType, SpelledFloat, number_field
from bus.limits import MAX_NESTING

# White space, a C string's end, DOS's end of file, and erased flash memory.
PADDING = b" \t\r\n\0\x1a\xff"

_GAP = re.compile(r"(?:[ \t\r\n\ufeff]++|//[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_STRING = re.compile(r""""((?:[^"\\]++|\\.)*+)"|'((?:[^'\\]++|\\.)*+)'""", re.DOTALL)
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\["'\\/bfnrt]""")
_WORD = re.compile(r"[-+.#\w]++(?:\(\w*\))?")
_NAME = re.compile(r"\w++")
# A whole number with zeros before it is an id.
_NUMBER = re.compile(r"(?:(-)|\+)?(?=\.?[0-9])(0|[1-9][0-9]*+|[0-9]*+(?=\.))(\.[0-9]*+)?([eE][-+]?[0-9]+)?")
# As C libraries and Arduino print them.
_NOT_FINITE = re.compile(
    r"([-+]?)(?:(inf|infinity|1\.#inf0*)|[qs]?nan(?:\(\w*\))?|ovf|1\.#(?:[qs]nan|ind)0*)"
)
_CONSTANTS = {"true": True, "false": False} | dict.fromkeys(("null", "none", "nil", "undefined"))
_CLOSING = {"{": "}", "[": "]"}


class MisplacedError(CodecError):
    def __init__(self, position: int) -> None:
        super().__init__(f"character {position} is out of place")
        self.position = position


class Member(NamedTuple):
    """A field of an object or an item of an array, and where it stands in the text."""

    field: Field
    start: int
    name_end: int
    value_start: int
    end: int


def unpadded(payload: bytes) -> bytes:
    """In UTF-8, without a byte-order mark."""
    if payload.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        payload = payload.decode("utf-16", "replace").encode()
    return payload.removeprefix(BOM_UTF8).rstrip(PADDING)


def read(text: str) -> Field:
    """An object or an array. A buffer that was used before has its old content after a NUL."""
    reader = Reader(text)
    if reader.next_character() not in _CLOSING:
        raise MisplacedError(reader.position)
    root = reader.value(1)
    if reader.next_character() not in ("", "\0"):
        raise MisplacedError(reader.position)
    return root


class Reader:
    def __init__(self, text: str, position: int = 0) -> None:
        self._text, self.position = text, position

    def next_character(self) -> str:
        """After any white space and comments. It is empty at the end."""
        self._take(_GAP)
        return self._text[self.position : self.position + 1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if not (found := pattern.match(self._text, self.position)):
            is_cut_short = self._text.startswith(('"', "'"), self.position)
            raise MisplacedError(len(self._text) if is_cut_short else self.position)
        self.position = found.end()
        return found

    def value(self, depth: int, *, is_named: bool = False) -> Field:
        first = self.next_character()
        if first in _CLOSING:
            fields = [member.field for member in self.members(depth)]
            return Field(None, FieldType.MSG if first == "{" else FieldType.LIST, fields)
        if first in ('"', "'"):
            return Field(None, FieldType.STRING, self._string())
        if first in (",", "}"):
            return Field(None, FieldType.NULL, None)
        word = self._take(_WORD)
        if field := _known_word(word[0]):
            return field
        # In an array it would make JSON of a log's [INFO], or of a date.
        if not is_named:
            raise MisplacedError(word.start())
        return Field(None, FieldType.STRING, word[0])

    def members(self, depth: int = 1) -> Iterator[Member]:
        """Of the object or array that comes next."""
        if depth > MAX_NESTING:
            raise too_deep("the document")
        closing = _CLOSING[self.next_character()]
        self.position += 1
        while (first := self.next_character()) != closing:
            if closing == "}" and first == ",":
                self.position += 1
                continue
            start, name, name_end = self.position, None, self.position
            if closing == "}":
                name = self._string() if first in ('"', "'") else self._take(_NAME)[0]
                name_end = self.position
                self._step_over(":")
                self.next_character()
            value_start, field = self.position, self.value(depth + 1, is_named=name is not None)
            field.name = name
            yield Member(field, start, name_end, value_start, self.position)
            if self.next_character() != closing:
                self._step_over(",")
        self.position += 1

    def _step_over(self, mark: str) -> None:
        if self.next_character() != mark:
            raise MisplacedError(self.position)
        self.position += 1

    def _string(self) -> str:
        found = self._take(_STRING)
        return _ESCAPE.sub(_unescaped, found[1] or found[2] or "")


def _unescaped(escape: re.Match[str]) -> str:
    if escape[0] == "\\'":
        return "'"
    text: str = json.loads('"' + escape[0].replace("\\x", "\\u00") + '"')
    # Half of a surrogate pair becomes the replacement character.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _known_word(word: str) -> Field | None:
    if found := _NUMBER.fullmatch(word):
        sign, whole, fraction, exponent = found.groups("")
        return number_field(
            None, f"{sign}{whole.lstrip('0') or 0}{'.0' if fraction == '.' else fraction}{exponent}"
        )
    if (lowered := word.lower()) in _CONSTANTS:
        value = _CONSTANTS[lowered]
        return Field(None, FieldType.NULL if value is None else FieldType.BOOL, value)
    if found := _NOT_FINITE.fullmatch(lowered):
        return Field(
            None, FieldType.F64, SpelledFloat(f"{found[1].strip('+')}Infinity" if found[2] else "NaN")
        )
    return None
