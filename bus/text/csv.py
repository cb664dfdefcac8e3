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
    lines: Iterable[str], expected: Collection[str], name_of: Callable[[str], str] = loose_name
) -> Header:
    """The early row that has most of the `expected` names, or else the first of the widest."""
    wanted = set(map(name_of, expected))
    best, header = (0, 0), Header(0, ",", [])
    # Line by line, since a title may hold a quote that is never closed.
    for number, line in enumerate(islice(lines, _LINES_TO_FIND_THE_HEADER_IN), 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                row = next(_reader([line.strip("\ufeff\x1a")], separator), [])
                cells = [cell.strip() for cell in row]
                score = (len(wanted & set(map(name_of, cells))), sum(map(bool, cells)))
                is_wider_data = (
                    best[0] and score[0] == best[0] and separator == header.separator and best[1] > 1
                )
                if score > best and not is_wider_data:
                    best, header = score, Header(number, separator, cells)
        if wanted and best[0] == len(wanted) and best[1] > 1:
            break
    return header


def rows_below(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts, but for empty rows, comments and repeats of the header.

    `lines` are all of the file's. Cells keep their trailing spaces. Raises TextError.
    """
    line, width = header.line + 1, header.width

    def without_seams() -> Iterator[str]:
        # Files that were joined have a byte-order mark at each seam, and DOS tools end theirs with Ctrl-Z.
        for number, text in enumerate(islice(lines, header.line, None), line):
            yield (text.lstrip("\ufeff\x1a") if number == line else text).rstrip("\x1a")

    rows = _reader(without_seams(), header.separator, strict=True)
    try:
        for row in rows:
            cells = list(map(str.strip, row))
            is_comment = len(cells) < width and any(cells) and cells[0].startswith("#")
            if any(cells) and cells != header.cells and not is_comment:
                if len(cells) < width or any(cells[len(header.cells) :]):
                    raise header.misfit(row, line)
                yield line, row
            line = header.line + rows.line_num + 1
    except csv.Error as error:
        raise TextError(
            f"the row cannot be read ({error}); close each quote, and double those inside a cell", line
        ) from None


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
