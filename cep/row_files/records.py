"""What both formats share: a file's text, and the records in it."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, BinaryIO

from bus.errors import BusboardError
from bus.files.lines import text_encoding
from bus.limits import MAX_DECODED_BYTES, MIB, size_text

# The line on which it starts, and its values by name.
Record = tuple[int, dict[str, Any]]

_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
}
_NOT_LETTERS = re.compile(r"[\W_]+")


class RowFileError(BusboardError):
    pass


def loose_name(name: str) -> str:
    """The same for `Trace ID`, `trace_id` and `traceId`."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", name).casefold()) or name


class Text:
    """The lines of a seekable file, as often as they are wanted, one pass at a time."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self._file = file
        file.seek(0)
        start = file.read(4)
        for magic, what in _OTHER_FORMATS.items():
            if start.startswith(magic):
                raise RowFileError(f"{name} is {what}; save its rows as .csv or .jsonl")
        self.encoding = text_encoding(start)
        if self.encoding == "utf-8" and not start.startswith(codecs.BOM_UTF8) and self._is_legacy():
            self.encoding = "cp1252"

    def _is_legacy(self) -> bool:
        """A file in which some letters are sound UTF-8 is damaged, and not in another encoding."""
        self._file.seek(0)
        decoder, has_others = codecs.getincrementaldecoder("utf-8")("ignore"), False
        while block := self._file.read(MIB):
            if not decoder.decode(block).isascii():
                return False
            has_others = has_others or not block.isascii()
        return has_others

    def lines(self) -> Iterator[str]:
        self._file.seek(0)
        # Bytes that do not decode are let through here, so that the error can name their line.
        errors = "surrogateescape" if self.encoding in ("utf-8", "cp1252") else "strict"
        text = io.TextIOWrapper(self._file, self.encoding, errors)
        number = 1
        try:
            while line := text.readline(MAX_DECODED_BYTES + 1):
                if len(line) > MAX_DECODED_BYTES:
                    raise self.error(
                        number,
                        f"the line is longer than {size_text(MAX_DECODED_BYTES)}; "
                        "put one row on each line, or raise BUSBOARD_MAX_DECODED_BYTES",
                    )
                if not line.isascii():
                    line.encode()
                # Files that were joined have a byte-order mark at each seam, and DOS tools end with Ctrl-Z.
                yield line.strip("\ufeff\x1a")
                number += 1
        except UnicodeError:
            raise self.error(number, f"the text is not valid {self.encoding}; save it as UTF-8") from None
        finally:
            if not self._file.closed:
                text.detach()

    def error(self, line: int, message: str) -> RowFileError:
        return RowFileError(f"{self.name}, line {line}: {message}")
