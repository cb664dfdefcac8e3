"""From a file's bytes to text. chardet names the encoding, unless the user does."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import filterfalse, islice
from typing import BinaryIO

import chardet

from bus.errors import BusboardError

# The encodings that a format may be in. JSON and YAML are Unicode by their standards.
UNICODE = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    *(f"utf-{bits}{end}" for bits in (16, 32) for end in ("", "-le", "-be")),
)
# Spreadsheets and editors also save in the system's code page. Rarer ones would only spoil the guess.
CODE_PAGES = (
    *UNICODE,
    *(f"cp{number}" for number in (*range(1250, 1258), 874, 932, 949)),
    *("gb18030", "big5", "euc-jp", "koi8-r"),
)
# XML may also declare one of these.
XML_ENCODINGS = (
    *CODE_PAGES,
    *(f"iso8859-{part}" for part in range(1, 17) if part != 12),
    *("shift_jis", "cp1258", "koi8-u", "cp866"),
)

Candidates = tuple[str, ...]

_BLOCK_BYTES = 64 * 1024
_HEAD_BYTES = 512
_SAMPLED_BLOCKS = 8
# What chardet is shown: the words that are not plain ASCII, an XML declaration, and all of a block with zero
# bytes. A table's numbers and English names would drown its few telling letters.
_TELLING = re.compile(rb"\A[^\0]*+\0.*|\A\s*<\?xml[^>]*>|[A-Za-z]{0,20}+[\x80-\xff][\x40-\xff]*.?", re.DOTALL)


class TextError(BusboardError):
    """The text does not name the place: whoever catches it knows the file, and `line` is the line in it."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


class Charset:
    """The encoding for the files of one command or request: the one `given`, or else each file's own.

    `used` is that of the last file. `note` hears a sentence for each file that is not read as Unicode.
    """

    def __init__(self, given: str | None = None, note: Callable[[str], None] | None = None) -> None:
        self.given = self.used = (given or "").strip().lower()
        self.note, self._noted = note, set[str]()
        try:
            "a".encode(self.given or "utf-8").decode(self.given or "utf-8", "surrogateescape")
        except (LookupError, ValueError):
            raise BusboardError(
                f"there is no encoding {self.given[:40]!r}; name one such as utf-8, windows-1251 or shift_jis"
            ) from None

    def of(self, file: BinaryIO, name: str, candidates: Candidates = CODE_PAGES) -> str:
        """`file` must be seekable."""
        self.used = self.given or _detect(file, candidates)
        if self.note and (remark := self.remark(name)) and remark not in self._noted:
            self._noted.add(remark)
            self.note(remark)
        return self.used

    def remark(self, name: str) -> str:
        """On the last file, unless it was read as Unicode."""
        advice = "" if self.given else "; if letters look wrong, name its encoding"
        return "" if self.used.startswith(("ascii", "utf")) else f"{name} was read as {self.used}{advice}"


def _detect(file: BinaryIO, candidates: Candidates) -> str:
    file.seek(0)
    blocks: Iterator[bytes] = iter(partial(file.read, _BLOCK_BYTES), b"")
    start = next(blocks, b"")
    sampled = [
        start[:_HEAD_BYTES] if start.isascii() else start,
        *islice(filterfalse(bytes.isascii, blocks), _SAMPLED_BLOCKS),
    ]
    sample = b"".join(word for block in sampled for word in _TELLING.findall(block))
    found = chardet.detect(
        sample, max_bytes=_BLOCK_BYTES, include_encodings=candidates, no_match_encoding="utf-8"
    )
    return (found["encoding"] or "utf-8").lower()


class TextFile:
    """A seekable file's text, as often as it is wanted, one pass at a time. The file stays open."""

    def __init__(
        self, file: BinaryIO, name: str, charset: Charset | None = None, candidates: Candidates = CODE_PAGES
    ) -> None:
        self.name = name
        self.encoding = (charset or Charset()).of(file, name, candidates)
        self._file = file

    def lines(self, limit: int = -1, newline: str | None = None) -> Iterator[str]:
        """A line of more than `limit` characters comes in parts. Raises TextError."""
        return self._parts(lambda text: partial(text.readline, limit), newline)

    def blocks(self, size: Callable[[], int]) -> Iterator[str]:
        """Raises TextError."""
        return self._parts(lambda text: lambda: text.read(size()), None)

    def _parts(
        self, reader_of: Callable[[io.TextIOWrapper], Callable[[], str]], newline: str | None
    ) -> Iterator[str]:
        self._file.seek(0)
        # Bytes that do not decode are let through here, so that the error can name their line.
        text = io.TextIOWrapper(self._file, self.encoding, "surrogateescape", newline)
        line, part = 1, ""
        try:
            for part in iter(reader_of(text), ""):
                if not part.isascii():
                    part.encode()
                yield part
                line += part.count("\n") or part[-1] == "\r"
        except UnicodeError as error:
            what = "the text"
            if isinstance(error, UnicodeEncodeError):
                line += part.count("\n", 0, error.start)
                column = error.start - part.rfind("\n", 0, error.start)
                what = f"the byte {ord(part[error.start]) & 0xFF:02X} in column {column}"
            raise TextError(
                f"{what} is not {self.encoding.upper()}; save the file as UTF-8, or name its encoding", line
            ) from None
        finally:
            if not self._file.closed:
                text.detach()


def decode_text(
    data: bytes, name: str, charset: Charset | None = None, candidates: Candidates = CODE_PAGES
) -> str:
    """A small file, whole. Every line break becomes a line feed."""
    try:
        text = TextFile(io.BytesIO(data), name, charset, candidates)
        return "".join(text.blocks(lambda: -1)).removeprefix("\ufeff")
    except TextError as error:
        raise BusboardError(f"{name}, line {error.line}: {error}") from None
