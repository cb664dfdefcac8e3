"""What both formats share: a file's text, and the records in it."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from bus.errors import BusboardError
from bus.limits import MAX_DECODED_BYTES
from bus.text.encodings import Charset, TextError, TextFile
from bus.text.json_objects import PART_CHARACTERS
from bus.text.sizes import size_text

# The line on which it starts, and its values by name.
Record = tuple[int, dict[str, Any]]

_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
}


class RowFileError(BusboardError):
    pass


class Text:
    """The lines of a seekable file, as often as they are wanted, one pass at a time."""

    def __init__(self, file: BinaryIO, name: str, charset: Charset | None = None) -> None:
        self.name = name
        file.seek(0)
        start = file.read(4)
        for magic, what in _OTHER_FORMATS.items():
            if start.startswith(magic):
                raise RowFileError(f"{name} is {what}; save its rows as .csv or .jsonl")
        self._text = TextFile(file, name, charset)

    def lines(self, newline: str | None = None) -> Iterator[str]:
        try:
            for number, line in enumerate(self._text.lines(MAX_DECODED_BYTES + 1, newline), 1):
                if len(line) > MAX_DECODED_BYTES:
                    raise self.error(
                        number,
                        f"the line is longer than {size_text(MAX_DECODED_BYTES)}; "
                        "put one row on each line, or raise BUSBOARD_MAX_DECODED_BYTES",
                    )
                yield line
        except TextError as error:
            raise self.error(error.line, str(error)) from None

    def parts(self) -> Iterator[str]:
        """Lines, and long ones in parts. Raises TextError."""
        return self._text.lines(min(PART_CHARACTERS, MAX_DECODED_BYTES))

    def start(self) -> str:
        """The first line with anything on it, or a part of that."""
        try:
            return next(filter(None, (part.strip("\ufeff").strip() for part in self.parts())), "")
        except TextError as error:
            raise self.error(error.line, str(error)) from None

    def error(self, line: int, message: str) -> RowFileError:
        return RowFileError(f"{self.name}, line {line}: {message}")
