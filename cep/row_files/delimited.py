"""Records from a file of separated values."""

from collections import Counter
from collections.abc import Collection, Iterator

from bus.text.encodings import TextError
from bus.text.layouts import Layout
from bus.text.spreadsheets import as_written
from cep.row_files.records import Record, Text


class Delimited:
    """`expected` has names that the header is likely to hold."""

    def __init__(self, text: Text, expected: Collection[str], layout: Layout, exact_cells: bool) -> None:
        self._text, self._layout, self._is_exact = text, layout, exact_cells
        try:
            self._header = header = layout.find(self._lines(), text.name, expected, is_export=exact_cells)
        except TextError as error:
            raise text.error(error.line, str(error)) from None
        if header.doubt:
            raise text.error(header.line, header.doubt)
        self.separator = header.separator
        self._names = layout.names(header.cells, text.name)
        self.names = [name for name in self._names if name]
        for name, count in Counter(self.names).items():
            if count > 1:
                raise text.error(header.line, f"{count} columns are named {name!r}; rename all but one")

    def _lines(self) -> Iterator[str]:
        return self._text.lines(newline="" if self._is_exact else None)

    def records(self) -> Iterator[Record]:
        """An empty cell is None."""
        names, is_exact = self._names, self._is_exact
        try:
            for line, row in self._layout.rows(
                self._header, names, self._lines(), self._text.name, is_export=is_exact
            ):
                cells = [cell and as_written(cell) for cell in row] if is_exact else row
                record = dict(zip(names, cells, strict=False))
                record.pop("", None)
                yield line, record
        except TextError as error:
            raise self._text.error(error.line, str(error)) from None
