"""Separated values as people and spreadsheets save them: finding the header, and the rows below it."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from bus.limits import MAX_DECODED_BYTES, MAX_MESSAGE_BYTES
from bus.text.encodings import TextError

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t|"
_LINES_TO_FIND_THE_HEADER_IN = 100
_NOT_LETTERS = re.compile(r"[\W_]+")

# A cell may hold a whole message in Base64.
csv.field_size_limit(max(csv.field_size_limit(), MAX_DECODED_BYTES, MAX_MESSAGE_BYTES * 4 // 3 + 8))


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]
    # Its names are in quotes, and some need none.
    is_quoted: bool = False

    @property
    def width(self) -> int:
        """Up to its last name."""
        return max((index + 1 for index, name in enumerate(self.cells) if name), default=0)

    def misfit(self, row: list[str], line: int) -> TextError:
        return TextError(
            f"the row has {len(row)} cells, but the header on line {self.line} has {self.width}; "
            f"give it a cell for each column, and quote cells that hold {self.separator!r}",
            line,
        )


def loose_name(name: str) -> str:
    """The same for `Trace ID`, `trace_id` and `traceId`."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", name).casefold()) or name


def find_header(
    lines: Iterable[str],
    expected: Collection[str],
    name_of: Callable[[str], str] = loose_name,
    *,
    is_export: bool = False,
) -> Header:
    """The early row that has most of the `expected` names, or else the first of the widest."""
    wanted = set(map(name_of, expected))
    best, header = (0, 0), Header(0, ",", [])
    # Line by line, since a title may hold a quote that is never closed.
    for number, line in enumerate(islice(lines, _LINES_TO_FIND_THE_HEADER_IN), 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                row = next(_reader([text := line.strip("\ufeff\x1a")], separator), [])
                cells = [cell.strip() for cell in row]
                score = (len(wanted & set(map(name_of, cells))), sum(map(bool, cells)))
                is_wider_data = (
                    best[0] and score[0] == best[0] and separator == header.separator and best[1] > 1
                )
                if score > best and not is_wider_data:
                    is_quoted = all(_quoted(row, text)) and not all(separator in each for each in row)
                    best, header = score, Header(number, separator, cells, is_quoted)
        # A single name is more likely a title, but an export has none.
        if wanted and best[0] == len(wanted) and (best[1] > 1 or (is_export and number == 1)):
            break
    return header


def rows_below(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts, but for empty rows, comments and repeats of the header.

    `lines` are all of the file's. Cells keep their trailing spaces. Raises TextError.
    """
    return ((line, row) for line, row, _ in _records(header, lines) if _is_data(header, row, line))


def values_below(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str | None]]]:
    """The same rows, for a file that may be an export. A cell in quotes is exact, also if it is empty.

    Any other loses the spaces around it, and is None if that leaves nothing.
    """
    for line, row, source in _records(header, lines):
        quoted = _quoted(row, source) if '"' in source else [False] * len(row)
        # Where a file quotes everything, quotes say nothing of a cell or a row without content.
        is_habit = header.is_quoted and all(quoted)
        if _is_data(header, row, line) or (len(row) == header.width and any(quoted) and not is_habit):
            yield (
                line,
                [
                    (cell if cell or not is_habit else None) if is_quoted else cell.strip() or None
                    for cell, is_quoted in zip(row, quoted, strict=True)
                ],
            )


def _records(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str], str]]:
    """Each with its first line's number, and its text."""
    line, source = header.line + 1, list[str]()

    def without_seams() -> Iterator[str]:
        # Files that were joined have a byte-order mark at each seam, and DOS tools end theirs with Ctrl-Z.
        for text in islice(lines, header.line, None):
            source.append((text if source else text.lstrip("\ufeff\x1a")).rstrip("\x1a"))
            yield source[-1]

    try:
        for row in _reader(without_seams(), header.separator, strict=True):
            yield line, row, "".join(source)
            line += len(source)
            source.clear()
    except csv.Error as error:
        raise TextError(
            f"the row cannot be read ({error}); close each quote, and double those inside a cell", line
        ) from None


def _is_data(header: Header, row: list[str], line: int) -> bool:
    cells, width = list(map(str.strip, row)), header.width
    if not any(cells) or cells == header.cells or (len(cells) < width and cells[0].startswith("#")):
        return False
    if len(cells) < width or any(cells[len(header.cells) :]):
        raise header.misfit(row, line)
    return True


def _quoted(row: list[str], source: str) -> list[bool]:
    """Which cells were in quotes. The csv module says so only from Python 3.13 on."""
    found, at = [], 0
    for cell in row:
        while source.startswith(" ", at):
            at += 1
        found.append(source.startswith('"', at))
        at += len(cell) + 1 + (cell.count('"') + 2 if found[-1] else 0)
    return found


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
