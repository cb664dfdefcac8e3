"""Separated values as people and spreadsheets save them: the rows below a header."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from bus.limits import MAX_DECODED_BYTES, MAX_MESSAGE_BYTES
from bus.text.encodings import TextError

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
# Files that were joined have a byte-order mark at each seam, and DOS tools end theirs with Ctrl-Z.
SEAMS = "\ufeff\x1a"

_NOT_LETTERS = re.compile(r"[\W_]+")

# A cell may hold a whole message in Base64.
csv.field_size_limit(max(csv.field_size_limit(), MAX_DECODED_BYTES, MAX_MESSAGE_BYTES * 4 // 3 + 8))


class Header(NamedTuple):
    line: int = 0
    last_line: int = 0
    separator: str = ","
    cells: tuple[str, ...] = ()
    # Its names are in quotes, and some need none.
    is_quoted: bool = False
    # The spaces around the file's cells are there for the eye.
    is_padded: bool = False
    # Another way to read the file that is as likely, and how to settle it.
    doubt: str = ""

    @property
    def width(self) -> int:
        """Up to its last name."""
        return max((index + 1 for index, name in enumerate(self.cells) if name), default=0)

    def misfit(self, row: list[str], line: int) -> TextError:
        return TextError(
            f"the row has {len(row)} cells, but the header on line {self.line} has {self.width}; give it a cell "
            f"for each column and quote cells that hold {self.separator!r}, or choose another separator or header line",
            line,
        )


def loose_name(name: str) -> str:
    """The same for `Trace ID`, `trace_id` and `traceId`."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", name).casefold()) or name


def header_cells(row: Iterable[str]) -> tuple[str, ...]:
    """A name that wraps in its cell is one line."""
    return tuple(" ".join(map(str.strip, cell.strip().splitlines())) for cell in row)


def rows_below(
    header: Header, lines: Iterable[str], skip: Callable[[int], None], *, is_export: bool = False
) -> Iterator[tuple[int, list[str | None]]]:
    """Each row with the line on which it starts. `lines` are all of the file's. An empty cell is None.

    `skip` hears the line of each comment and repeat of the header. In what may be an export, a cell in
    quotes is text also if it is empty. Raises TextError.
    """
    width, spaced, first_name = header.width, f"{header.separator} ", "".join(header.cells[:1]).split()[:1]
    for line, row, source in _records(header, lines):
        if ('"' in source and (is_export or header.is_padded)) or spaced in source or source[:1] == " ":
            row, quoted = as_spelled(row, source)
        else:
            quoted = [False] * len(row)
        # Where a file quotes everything, quotes say nothing of a cell or a row without content.
        is_exact = is_export and any(quoted) and not (header.is_quoted and all(quoted))
        if not (is_exact and len(row) == width):
            if not "".join(row).strip():
                continue
            is_repeat = row[0].split(None, 1)[:1] == first_name and header_cells(row) == header.cells
            if is_repeat or (len(row) < width and row[0].lstrip().startswith("#")):
                skip(line)
                continue
        if len(row) < width or (len(row) > len(header.cells) and "".join(row[width:]).strip()):
            raise header.misfit(row, line)
        if header.is_padded:
            row = [cell if is_quoted else cell.strip() for cell, is_quoted in zip(row, quoted, strict=True)]
        if is_exact:
            yield (
                line,
                [cell if is_quoted else cell or None for cell, is_quoted in zip(row, quoted, strict=True)],
            )
        else:
            yield line, [cell or None for cell in row]


def _records(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str], str]]:
    """Each with its first line's number, and its text."""
    line, source = header.last_line + 1, list[str]()

    def without_seams() -> Iterator[str]:
        for text in islice(lines, header.last_line, None):
            source.append((text if source else text.lstrip(SEAMS)).rstrip("\x1a"))
            yield source[-1]

    try:
        for row in reader(without_seams(), header.separator, strict=True):
            yield line, row, "".join(source)
            line += len(source)
            source.clear()
    except csv.Error as error:
        raise TextError(
            f"the row cannot be read ({error}); close each quote, and double those inside a cell", line
        ) from None


def as_spelled(row: list[str], source: str) -> tuple[list[str], list[bool]]:
    """The cells with the spaces that `reader` skipped before those without quotes, and which had quotes."""
    cells, quoted, at = [], [], 0
    for cell in row:
        start = at
        while source.startswith(" ", at):
            at += 1
        quoted.append(source.startswith('"', at))
        cells.append(cell if quoted[-1] else source[start:at] + cell)
        at += len(cell) + 1 + (cell.count('"') + 2 if quoted[-1] else 0)
    return cells, quoted


def reader(lines: Iterable[str], separator: str, *, strict: bool) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
