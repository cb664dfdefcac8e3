"""Which of a file's first lines is its header, and what separates its cells.

Each line under each separator is a candidate. Names that the caller expects decide if any is there. Otherwise the
shape of the rows below does, and where two readings are as likely the header says so.
"""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise

from bus.text.csv import SEAMS, SEPARATORS, Header, as_spelled, header_cells, loose_name, reader

LINES_TO_SEARCH = 100
ROWS_TO_JUDGE_BY = 30

# A number, date, time or truth value. A year may well head a column.
_is_value = re.compile(r"(?!(?:19|20)\d\d\Z)\W{0,3}\d[\d\WTZ]*|true|false", re.IGNORECASE).fullmatch
_NO_VALUE = ("", "-", "n/a", "na", "null")


class _Row:
    """The record that starts on a line. Every line is tried, since a title may hold a quote that is never closed."""

    def __init__(self, lines: Sequence[str], at: int, separator: str, rows: list["_Row"]) -> None:
        self.line, self.separator, self._rows = at + 1, separator, rows
        try:
            records = reader(islice(lines, at, None), separator, strict=True)
            row, self.last_line = next(records), at + records.line_num
        except csv.Error:
            row, self.last_line = lines[at].split(separator), self.line
        self._row, self._source = row, lines[at : self.last_line]
        self.cells = header_cells(row)
        self.filled = [index for index, cell in enumerate(self.cells) if cell]
        self.is_comment = bool(row) and row[0].startswith("#")

    @cached_property
    def spelled(self) -> tuple[list[str], list[bool]]:
        return as_spelled(self._row, "".join(self._source))

    @cached_property
    def below(self) -> list["_Row"]:
        found, at = list[_Row](), self.last_line
        while at < len(self._rows) and len(found) < ROWS_TO_JUDGE_BY:
            row = self._rows[at]
            if row.filled and row.cells != self.cells and (self.takes(row) or not row.is_comment):
                found.append(row)
            at = row.last_line
        return found

    def takes(self, row: "_Row") -> bool:
        return len(row.cells) > self.filled[-1] and max(row.filled, default=0) < len(self.cells)

    def takes_line_of(self, other: "_Row") -> bool:
        return self.takes(self._rows[other.line - 1])

    @cached_property
    def fit(self) -> float:
        return sum(map(self.takes, self.below)) / len(self.below) if self.below else 1

    @cached_property
    def is_names(self) -> bool:
        return not any(_is_value(cell) or "=" in cell for cell in self.cells)

    def column(self, index: int) -> list[str]:
        cells = (row.cells[index] for row in self.below if index < len(row.cells))
        return [cell for cell in cells if cell.lower() not in _NO_VALUE]

    @cached_property
    def heads_values(self) -> bool:
        """Words stand over a column of numbers or dates."""
        columns = (self.column(at) for at in self.filled if self.cells[at].lower() not in _NO_VALUE)
        return self.is_names and any(cells and all(map(_is_value, cells)) for cells in columns)

    @cached_property
    def is_sound(self) -> bool:
        """It has a name for each column that is in use. The first, of row labels, needs none."""
        unheaded = (at for at, cell in enumerate(self.cells) if at and not cell)
        return self.fit >= 0.5 and all(2 * len(self.column(at)) <= len(self.below) for at in unheaded)

    @property
    def is_plain_header(self) -> bool:
        return self.heads_values and self.is_sound

    @cached_property
    def is_set_off(self) -> bool:
        """An empty row is above it, and the file does not put one after every row."""
        is_after_gap = self.line > 1 and not self._rows[self.line - 2].filled
        return is_after_gap and bool(self.below) and self.below[0].line == self.last_line + 1

    @property
    def is_padded(self) -> bool:
        """As in `a, b, c`: the header has a space at each separator, or every row has just one after each."""
        cells, quoted = self.spelled
        if len(cells) < 2:
            return False
        if any(quoted):
            return "".join(self._source).count(f"{self.separator} ") >= len(cells) - 1
        if all(left.endswith(" ") or right.startswith(" ") or not right for left, right in pairwise(cells)):
            return " " in "".join(cell[:1] + cell[-1:] for cell in cells)
        return len(self.below) > 1 and all(
            row.spelled[0] == [row.cells[0], *(f" {cell}" for cell in row.cells[1:])] for row in self.below
        )

    def header(self, rival: "_Row | None" = None) -> Header:
        is_quoted = all(self.spelled[1]) and not all(self.separator in cell for cell in self.cells)
        doubt = ""
        if rival and rival.line == self.line:
            ways = " or by ".join(f"{SEPARATORS[each.separator]}s" for each in (self, rival))
            doubt = f"the cells may be separated by {ways}; choose the separator"
        elif rival:
            pair = sorted((self, rival), key=lambda row: row.line)
            ways = " or ".join(f"line {row.line} ({row._source[0].strip()[:60]!r})" for row in pair)
            doubt = f"the header may be {ways}; choose the header line"
        return Header(self.line, self.last_line, self.separator, self.cells, is_quoted, self.is_padded, doubt)


def find_header(
    lines: Sequence[str],
    expected: Collection[str],
    name_of: Callable[[str], str] = loose_name,
    separator: str | None = None,
    line: int | None = None,
    *,
    is_export: bool = False,
) -> Header:
    """`lines` are the file's first. `separator` and `line` are the user's word."""
    lines = [text.strip(SEAMS) or "\n" for text in lines]
    # Excel's own way to name the separator.
    if named := lines and re.fullmatch(r'"?sep=([,;\t|])"?\s*', lines[0]):
        lines[0], separator = "\n", separator or named[1]
    by_separator = [_candidates(lines, each, line) for each in separator or SEPARATORS]
    wanted = set(map(name_of, expected))
    candidates = sorted((row for rows in by_separator for row in rows), key=lambda row: row.line)
    if not candidates:
        return Header(separator=separator or ",")
    if is_export and candidates[0].cells == tuple(expected):
        return candidates[0].header()
    known = {row: count for row in candidates if (count := len(wanted & set(map(name_of, row.cells))))}
    return (
        _by_names(known, expected).header() if known else _by_shape([rows for rows in by_separator if rows])
    )


def _candidates(lines: Sequence[str], separator: str, line: int | None) -> list[_Row]:
    rows: list[_Row] = []
    rows.extend(_Row(lines, at, separator, rows) for at in range(len(lines)))
    return [row for row in (rows[line - 1 : line] if line else rows[:LINES_TO_SEARCH]) if row.filled]


def _by_names(known: dict[_Row, int], expected: Collection[str]) -> _Row:
    def replaces(row: _Row, best: _Row) -> bool:
        if row.line == best.line:
            return (known[row], len(row.cells) > 1, row.fit) > (known[best], len(best.cells) > 1, best.fit)
        is_its_data = len(best.filled) > 1 and best.takes_line_of(row)
        if row.line <= best.last_line or (
            is_its_data and (row.separator != best.separator or best.is_plain_header)
        ):
            return False
        if known[row] != known[best] or row.cells == best.cells:
            return known[row] > known[best]
        if is_its_data:
            return not best.is_names and row.is_names and len(row.filled) > len(best.filled)
        # A title that is spelled like a column.
        if len(row.filled) > len(best.filled):
            return row.is_names and row.is_sound and not best.heads_values
        return best.below[:1] == [row] and not set(best.cells) & set(expected)

    best, *others = known
    for row in others:
        if replaces(row, best):
            best = row
    return best


def _by_shape(by_separator: list[list[_Row]]) -> Header:
    readings = [_first_header(rows) for rows in by_separator]
    tables = sorted(
        (each for each in readings if len(each[0].cells) > 1 and each[0].is_sound | each[0].is_names),
        key=lambda each: (each[0].line, -each[0].fit, each[0].separator != "\t"),
    )
    if not tables:
        return readings[0][0].header(readings[0][1])
    best, rival = tables[0]
    for row, its_rival in tables[1:]:
        is_next = any(each.line == row.line for each in best.below[:1])
        if row.line == best.line:
            if row.fit == best.fit and best.separator != "\t":
                rival = row
        elif not best.takes_line_of(row) and row.is_names and (row.fit > best.fit or row.below):
            if is_next or not best.is_sound:
                best, rival = row, its_rival
        elif row.heads_values and not best.heads_values and is_next:
            rival = row
    first = by_separator[0][0]
    # Values under a single name are as likely one column that holds the separator.
    if not best.is_names and first.line < best.line:
        single = readings[0][0]
        if any("=" in cell for cell in best.cells) and len(single.cells) == 1:
            return single.header(readings[0][1])
        rival = first
    return best.header(rival)


def _first_header(rows: list[_Row]) -> tuple[_Row, _Row | None]:
    """Under one separator: the likeliest, and one that is as likely."""
    best = next((row for row in rows if row.is_sound and not _is_remark(row)), rows[0])
    # A remark without a heading makes a short file's header look like a title.
    for above in rows[: rows.index(best)]:
        if len(above.filled) > 1 and above.is_names and above.fit == 1 and not best.is_set_off:
            if not best.is_names or not best.below or above.heads_values:
                return above, None
            if not best.heads_values:
                return best, above
    if best.heads_values or not best.below:
        return best, None
    for row in _possible_successors(best):
        is_wider, is_next = len(row.filled) > len(best.filled), row is best.below[0]
        if row.is_set_off and (is_wider or (is_next and (row.heads_values or len(row.filled) == 1))):
            return row, None
        if row.heads_values and (is_wider or not best.is_names):
            return row, None
        if row.is_set_off and row.heads_values:
            return best, row
        if is_next and (is_wider or (row.heads_values and len(row.below) > 1) or _is_title_of(best, row)):
            return best, row
    return best, None


def _is_title_of(title: _Row, row: _Row) -> bool:
    """Several words above a single column, whose next cell is not spelled like any of the others."""
    if len(row.cells) > 1 or " " not in title.cells[0]:
        return False
    own, *others = ((cell.islower(), cell.isupper(), cell.isalpha()) for cell in (*row.cells, *row.column(0)))
    return own not in others


def _is_remark(row: _Row) -> bool:
    return row.is_comment and bool(row.below) and row.below[0].is_names and not row.heads_values


def _possible_successors(title: _Row) -> Iterator[_Row]:
    """The rows that could be the header, if `title` is not."""
    for row in title.below:
        if row.is_names and row.below and row.is_sound and len(row.filled) >= len(title.filled):
            yield row
