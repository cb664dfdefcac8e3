"""Records from a file of separated values."""

from collections import Counter
from collections.abc import Collection, Iterator

from bus.text.csv import find_header, rows_below, values_below
from bus.text.encodings import TextError
from bus.text.spreadsheets import as_written
from cep.row_files.records import Record, Text


class Delimited:
    """`expected` has names that the header is likely to hold."""

    def __init__(self, text: Text, expected: Collection[str], exact_cells: bool) -> None:
        self._text, self._is_exact = text, exact_cells
        self._header = header = find_header(text.lines(), expected, is_export=exact_cells)
        self.separator = header.separator
        self.names = [name for name in header.cells if name]
        for name, count in Counter(self.names).items():
            if count > 1:
                raise text.error(header.line, f"{count} columns are named {name!r}; rename all but one")

    def _rows(self) -> Iterator[tuple[int, list[str | None]]]:
        if self._is_exact:
            rows = values_below(self._header, self._text.lines(newline=""))
            return ((line, [cell and as_written(cell) for cell in row]) for line, row in rows)
        below = rows_below(self._header, self._text.lines())
        return ((line, [cell.strip() or None for cell in row]) for line, row in below)

    def records(self) -> Iterator[Record]:
        """An empty cell is None."""
        try:
            for line, row in self._rows():
                record = dict(zip(self._header.cells, row, strict=False))
                record.pop("", None)
                yield line, record
        except TextError as error:
            raise self._text.error(error.line, str(error)) from None
