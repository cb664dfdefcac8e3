"""Records from a file of separated values."""

from collections import Counter
from collections.abc import Collection, Iterator

from bus.text.csv import find_header, rows_below
from bus.text.encodings import TextError
from cep.row_files.records import Record, Text


class Delimited:
    """`expected` has names that the header is likely to hold."""

    def __init__(self, text: Text, expected: Collection[str]) -> None:
        self._text = text
        self._header = header = find_header(text.lines(), expected)
        self.separator = header.separator
        self.names = [name for name in header.cells if name]
        for name, count in Counter(self.names).items():
            if count > 1:
                raise text.error(header.line, f"{count} columns are named {name!r}; rename all but one")

    def records(self) -> Iterator[Record]:
        try:
            for line, row in rows_below(self._header, self._text.lines()):
                record = dict(zip(self._header.cells, map(str.strip, row), strict=False))
                record.pop("", None)
                yield line, record
        except TextError as error:
            raise self._text.error(error.line, str(error)) from None
