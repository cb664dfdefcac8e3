"""Records from a file of separated values."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from bus.limits import MAX_DECODED_BYTES
from cep.row_files.records import Record, Text, loose_name

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t|"
_LINES_TO_FIND_THE_HEADER_IN = 100

csv.field_size_limit(max(csv.field_size_limit(), MAX_DECODED_BYTES))


class Delimited:
    """The header is the early row that has most of the `expected` names, or else the first of the widest."""

    def __init__(self, text: Text, expected: Collection[str]) -> None:
        self._text = text
        loose = set(map(loose_name, expected))
        start = list(islice(text.lines(), _LINES_TO_FIND_THE_HEADER_IN))
        best = (0, 0)
        self.separator, self._header_line = ",", 0
        self._header: list[str] = []
        # Line by line, since a title may hold a quote that is never closed.
        for number, line in enumerate(start, 1):
            for separator in _SEPARATORS:
                with suppress(csv.Error):
                    cells = [cell.strip() for cell in next(_reader([line], separator), [])]
                    score = (len(loose & set(map(loose_name, cells))), sum(map(bool, cells)))
                    is_wider_data = (
                        best[0] and score[0] == best[0] and separator == self.separator and best[1] > 1
                    )
                    if score > best and not is_wider_data:
                        best, self.separator, self._header_line, self._header = (
                            score,
                            separator,
                            number,
                            cells,
                        )
        self.names = [name for name in self._header if name]
        for name, count in Counter(self.names).items():
            if count > 1:
                raise text.error(self._header_line, f"{count} columns are named {name!r}; rename all but one")

    def records(self) -> Iterator[Record]:
        header, skipped = self._header, self._header_line
        width = max((index + 1 for index, name in enumerate(header) if name), default=0)
        rows = _reader(islice(self._text.lines(), skipped, None), self.separator, strict=True)
        line = skipped + 1
        try:
            for row in rows:
                cells = list(map(str.strip, row))
                is_comment = len(cells) < width and any(cells) and cells[0].startswith("#")
                if any(cells) and cells != header and not is_comment:
                    if len(cells) < width or any(cells[len(header) :]):
                        raise self._text.error(
                            line,
                            f"the row has {len(cells)} cells, but the header on line {skipped} has {width}; "
                            f"give it a cell for each column, and quote cells that hold {self.separator!r}",
                        )
                    record = dict(zip(header, cells, strict=False))
                    record.pop("", None)
                    yield line, record
                line = skipped + rows.line_num + 1
        except csv.Error as error:
            raise self._text.error(
                line, f"the row cannot be read ({error}); close each quote, and double those inside a cell"
            ) from None


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
