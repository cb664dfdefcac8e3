"""What a first pass learns about a column: its type, and how it spells numbers and dates."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, Generic, TypeVar

from cep.coercion import LONG_RANGE, NON_FINITE
from cep.columns import ColumnType
from cep.row_files.conventions import Conventions, DateOrder, DecimalMark
from cep.row_files.dates import read_date
from cep.row_files.numbers import half_width, plain_number

T = TypeVar("T")

# In any column but text, these stand for no value.
NULL_WORDS = frozenset({"", "null", "none", "na", "n/a", "#n/a", "\\n", "-"})

# Codes such as 007 and 12E4 would lose their spelling as numbers.
_CODE = re.compile(r"[-+]?0\d.*|\d+[eE]\d+")
_WHOLE = re.compile(r"[-+]?\d+")
_DECORATED = re.compile(r"[^\w/]{0,3}(?!0\d)\d[\d,' ]{0,20}(?:\.\d{1,20})?\W{0,3}")
_JSON_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")
_LONG_DIGITS = 18


class Choice(Generic[T]):
    """Which of two conventions the cells follow, as far as they show it."""

    def __init__(self, options: Iterable[T]) -> None:
        self._options = list(options)
        self.shown: dict[T, tuple[int, str]] = {}  # the first line and cell that only this one reads
        self.doubt: tuple[int, str] | None = None  # the first that both read, differently

    def readings(self, read: Callable[[str, T], Any], text: str, line: int) -> dict[T, Any]:
        found = {option: value for option in self._options if (value := read(text, option)) is not None}
        if len(found) == 1:
            self.shown.setdefault(next(iter(found)), (line, text))
        elif self.doubt is None and len(set(found.values())) > 1:
            self.doubt = (line, text)
        return found


class ColumnSurvey:
    def __init__(self, conventions: Conventions) -> None:
        self._has_zone = conventions.zone is not None
        self.marks = Choice(DecimalMark)
        self.orders = Choice(DateOrder)
        # The first line and value of each type. Whether 1,234 is whole depends on the decimal mark.
        self.first: dict[ColumnType, tuple[int, Any]] = {}
        self.fractional_under: set[DecimalMark] = set()
        self.looks_numeric = True  # of text: all of it is numbers with a sign such as $ or %
        self.has_bare_numbers = False  # in JSON
        # Of its numbers but 0, which often stands for no time at all.
        self.lowest: float = math.inf
        self.highest: float = -math.inf
        self.has_zero = False

    def _see_number(self, number: float) -> None:
        if not number:
            self.has_zero = True
            return
        if number < self.lowest:
            self.lowest = number
        if number > self.highest:
            self.highest = number

    def see_json(self, value: Any, line: int) -> None:
        kind = type(value)
        if value is None or (kind is str and value.lower() in NULL_WORDS):
            return
        if kind is int or kind is float:
            self.has_bare_numbers = True
            self._see_number(value)
        if kind is str and _JSON_NUMBER.fullmatch(text := value.strip()):
            found = self._type_of_number(text, {DecimalMark.POINT: text})
            if found is ColumnType.LONG and not _WHOLE.fullmatch(text):
                found = ColumnType.FLOAT
        elif kind is str:
            is_number = value in NON_FINITE
            found = ColumnType.FLOAT if is_number else self._type_of_words(value, line)
        elif kind is int:
            found = ColumnType.LONG if value in LONG_RANGE else ColumnType.STRING
        else:
            found = (
                ColumnType.FLOAT
                if kind is float
                else ColumnType.BOOLEAN
                if kind is bool
                else ColumnType.STRING
            )
        if found not in self.first:
            self.first[found] = (line, value)

    def see_cell(self, cell: str | None, line: int) -> None:
        text = cell.strip() if cell else ""
        if text.isdigit() and text.isascii() and len(text) <= _LONG_DIGITS and text[0] != "0":
            self._see_number(int(text))
            found = ColumnType.LONG
        elif (word := text.lower()) in NULL_WORDS:
            return
        elif word in ("true", "false"):
            found = ColumnType.BOOLEAN
        elif word in ("nan", "inf", "-inf", "infinity", "-infinity"):
            found = ColumnType.FLOAT
        elif numbers := self.marks.readings(plain_number, text, line):
            found = self._type_of_number(text, numbers)
        else:
            found = self._type_of_words(text, line)
        if found not in self.first:
            self.first[found] = (line, text)

    def _type_of_number(self, text: str, numbers: dict[DecimalMark, str]) -> ColumnType:
        self._see_number(float(next(iter(numbers.values()))))
        if _CODE.fullmatch(half_width(text)):
            self.looks_numeric = False
            return ColumnType.STRING
        for mark, number in numbers.items():
            if not _WHOLE.fullmatch(number):
                self.fractional_under.add(mark)
            elif len(number) > _LONG_DIGITS + 2 or int(number) not in LONG_RANGE:
                return ColumnType.STRING
        return ColumnType.LONG

    def _type_of_words(self, text: str, line: int) -> ColumnType:
        self.looks_numeric = self.looks_numeric and bool(_DECORATED.fullmatch(text))
        # Every date ends in a digit, an offset, AM or PM, and none is long.
        if 6 <= len(text) <= 60 and text[-1] in "0123456789ZzMmCcTt":
            moments: list[datetime] = list(self.orders.readings(read_date, text, line).values())
            if moments and (moments[0].tzinfo or self._has_zone):
                return ColumnType.TIMESTAMP
        return ColumnType.STRING


def common_type(types: Iterable[ColumnType | None]) -> ColumnType | None:
    """The type that holds the values of all these; None if none is known."""
    known = {column_type for column_type in types if column_type}
    if known == {ColumnType.LONG, ColumnType.FLOAT}:
        return ColumnType.FLOAT
    return ColumnType.STRING if len(known) > 1 else next(iter(known), None)
