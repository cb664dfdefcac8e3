"""How a file of rows is laid out: what the user says of it, what was found, and what is left out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

from bus.errors import BusboardError
from bus.text.csv import SEPARATORS, Header, loose_name, rows_below
from bus.text.csv_headers import LINES_TO_SEARCH, ROWS_TO_JUDGE_BY, find_header
from bus.text.encodings import TextError

MAX_HEADER_LINE = 1000
Spaces = Literal["keep", "trim"]

_SAMPLED_CHARACTERS = 1 << 20
_SHOWN_LINES, _SHOWN_CHARACTERS = 12, 200


class Layout:
    """For the files of one command or request. What is not given is found in each file.

    Each of `columns` is `NAME=COLUMN`: the file's COLUMN, or `#3` for its third, is read as NAME, or left out if
    NAME is empty. `header`, `first_lines` and `read_as` are those of the last file.
    """

    def __init__(
        self,
        separator: str | None = None,
        header_line: int | None = None,
        spaces: Spaces | None = None,
        columns: Iterable[str] = (),
        note: Callable[[str], None] | None = None,
    ) -> None:
        by_name = {name: sign for sign, name in SEPARATORS.items()} | {"\\t": "\t"}
        self._separator = separator and by_name.get(separator.lower(), separator)
        if self._separator and (len(self._separator) > 1 or self._separator in '" \r\n\0'):
            raise BusboardError(
                f"the separator is {self._separator[:20]!r}; give comma, semicolon, tab, bar or one other sign"
            )
        if header_line is not None and not 1 <= header_line <= MAX_HEADER_LINE:
            raise BusboardError(f"the header line is {header_line}; give one from 1 to {MAX_HEADER_LINE:,}")
        self._header_line, self._spaces, self._note = header_line, spaces, note
        self.renamed: dict[str, str] = {}
        for each in columns:
            name, _, column = each.partition("=")
            if not column:
                raise BusboardError(
                    f"the column is given as {each[:60]!r}; write NAME=COLUMN, such as qty=Amount"
                )
            self.renamed[column] = name
        self.header: Header | None = None
        self.first_lines: list[str] = []
        # For each of the file's columns, the name that it is read as. It is empty for one that is left out.
        self.read_as: dict[str, str] = {}
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            if self._note:
                self._note(text)

    def find(
        self,
        lines: Iterable[str],
        file_name: str,
        expected: Collection[str],
        name_of: Callable[[str], str] = loose_name,
        *,
        is_export: bool = False,
    ) -> Header:
        """Raises TextError."""
        sample = list(_sample(lines, (self._header_line or LINES_TO_SEARCH) + ROWS_TO_JUDGE_BY))
        self.first_lines = [line[:_SHOWN_CHARACTERS].strip("\ufeff\r\n") for line in sample[:_SHOWN_LINES]]
        header = find_header(
            sample,
            [*expected, *self.renamed],
            name_of,
            self._separator,
            self._header_line,
            is_export=is_export,
        )
        if self._header_line and not header.cells:
            raise TextError("the line has no names; choose another header line", self._header_line)
        if self._spaces:
            header = header._replace(is_padded=self._spaces == "trim")
        self.header = header
        if not header.doubt and any(line.strip("\ufeff\r\n\t ,;|") for line in sample[: header.line - 1]):
            self.note(f"{file_name}: the header is line {header.line}, and what is above it is left out")
        return header

    def names(self, cells: Sequence[str], file_name: str) -> list[str]:
        """What each column is read as."""
        counts = Counter(cells)
        labels = [cell if cell and counts[cell] == 1 else f"#{at}" for at, cell in enumerate(cells, 1)]
        places = {f"#{at + 1}": at for at in range(len(cells))} | {
            label: at for at, label in enumerate(labels)
        }
        loose = {loose_name(cell): at for at, cell in enumerate(cells) if cell}
        taken = {loose_name(name) for name in self.renamed.values()}
        names = ["" if loose_name(cell) in taken else cell for cell in cells]
        for column, name in self.renamed.items():
            if (at := places.get(column, loose.get(loose_name(column)))) is None:
                raise BusboardError(
                    f"{file_name} has no column {column[:60]!r}; its columns are {', '.join(labels[:30])}"
                )
            names[at] = name
        self.read_as = dict(zip(labels, names, strict=True))
        return names

    def rows(
        self,
        header: Header,
        names: Sequence[str],
        lines: Iterable[str],
        file_name: str,
        *,
        is_export: bool = False,
    ) -> Iterator[tuple[int, list[str | None]]]:
        """As `rows_below`. At the end it notes what was left out."""
        counts, first_lines = Counter[str](), dict[str, int]()

        def leave_out(what: str, line: int) -> None:
            counts[what] += 1
            first_lines.setdefault(what, line)

        def skip(line: int) -> None:
            leave_out("comments and repeats of the header", line)

        unheaded = [at for at, name in enumerate(names) if not name and not header.cells[at]]
        for line, row in rows_below(header, lines, skip, is_export=is_export):
            if unheaded:
                for at in unheaded:
                    if at < len(row) and (row[at] or "").strip():
                        leave_out(f"the cells of column #{at + 1}, which has no name,", line)
                if not any(cell for cell, name in zip(row, names, strict=False) if name):
                    continue
            yield line, row
        for what, count in counts.items():
            self.note(f"{file_name}: {what} are left out ({count:,}, the first on line {first_lines[what]})")


def _sample(lines: Iterable[str], count: int) -> Iterator[str]:
    room = _SAMPLED_CHARACTERS
    for line in islice(lines, count):
        yield line[:room]
        if (room := room - len(line)) <= 0:
            return
