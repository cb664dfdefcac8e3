"""How a route reads a file of rows or messages: what the caller may correct, and what a dry run answers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel, Field

from bus.errors import BusboardError
from bus.text.csv import SEPARATORS
from bus.text.encodings import Charset
from bus.text.layouts import Layout, Spaces
from portal.core.http.charsets import Encoding

SHOWN_ROWS = 8
_SHOWN_CHARACTERS = 200


class ReadingParams(BaseModel):
    """What is not given is found in the file."""

    dry_run: bool = Field(False, description="Answers how the file is read, and stores nothing")
    encoding: Encoding = ""
    separator: str = Field("", description="comma, semicolon, tab, bar, or the sign itself")
    header_line: int | None = None
    spaces: Spaces | None = Field(None, description="Those around cells without quotes")
    column: list[str] = Field(
        [], description="NAME=COLUMN reads COLUMN, or #3 for the third, as NAME; =COLUMN leaves it out"
    )

    def layout(self) -> Layout:
        return Layout(self.separator, self.header_line, self.spaces, self.column)


class FileColumn(BaseModel):
    name: str = Field(description="#3 for a third column without a name of its own")
    read_as: str = Field(description="Empty if it is left out")


class FileReading(BaseModel):
    """If the file has a mistake, the error holds as much of this as is known, under `reading`."""

    encoding: str = ""
    separator: str | None = Field(None, description="Of a CSV file, as are the next three")
    header_line: int | None = None
    spaces: Spaces | None = None
    first_lines: list[str] = []
    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    columns: list[FileColumn] = []
    known_names: list[str] = Field([], description="What a column can be read as")
    takes_any_name: bool = Field(True, description="A column need not be one of `known_names`")
    headings: list[str] = Field([], description="Of `first_rows`")
    first_rows: list[list[str | None]] = Field([], description="As they would be stored")
    rows: int = 0
    notes: list[str] = Field([], description="What is left out, or read in a way of its own")

    def count(self, row: list[str | None]) -> None:
        self.rows += 1
        if len(self.first_rows) < SHOWN_ROWS:
            self.first_rows.append(
                [cell and cell[:_SHOWN_CHARACTERS] + "…" * (len(cell) > _SHOWN_CHARACTERS) for cell in row]
            )


class ReadingError(BusboardError):
    def __init__(self, detail: str, reading: FileReading) -> None:
        super().__init__(detail)
        self.reading = reading


@contextmanager
def file_reading(charset: Charset, layout: Layout) -> Iterator[FileReading]:
    """Adds what the two have found to the reading, also if the file is refused."""
    reading = FileReading()
    try:
        yield reading
    except BusboardError as error:
        # The readers name the command line's options.
        text = re.sub(r"--(date|decimal|time)-(order|mark|zone|unit)\b( ?)", _as_parameter, str(error))
        raise ReadingError(text, reading) from None
    finally:
        reading.encoding = charset.used
        reading.columns = [FileColumn(name=name, read_as=to) for name, to in layout.read_as.items()]
        reading.notes[:0] = layout.notes
        if header := layout.header:
            reading.separator = SEPARATORS.get(header.separator, header.separator)
            reading.header_line, reading.first_lines = header.line, layout.first_lines
            reading.spaces = "trim" if header.is_padded else "keep"


def _as_parameter(option: re.Match[str]) -> str:
    return f"{option[1]}_{option[2]}{option[3] and '='}"
