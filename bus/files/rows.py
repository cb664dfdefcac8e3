"""CSV: one row for each message, in cells that a spreadsheet neither runs nor reinterprets."""

import base64
import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple, TextIO

import msgspec

from bus.codecs import detect, preview
from bus.errors import BusboardError
from bus.files.base import (
    DETAILS,
    Losses,
    MessageFileError,
    detail_texts,
    instead_of,
    read_payload,
    read_time,
    too_large,
    with_details,
)
from bus.files.lines import MAX_LINE_CHARACTERS, as_text, text_encoding
from bus.limits import MAX_MESSAGE_BYTES, MIB
from bus.message import Headers, Message
from bus.times import format_time

COLUMNS = ("subject", "time", "reply", "headers", "format", "text", "preview", "base64", *DETAILS)
_ALIASES = {"sendsubject": "subject", "replysubject": "reply", "payload": "text", "keybase64": "key_base64"}
_SEPARATORS = ",;\t|"
_LINES_TO_FIND_THE_HEADER_IN = 100

# Any other start may be taken for a formula, a number, a date or a truth value.
_STAYS_TEXT = re.compile(
    r"(?!(?:true|false)\Z|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./ ]*\d)(?:[^\W\d]|[{\[<])",
    re.IGNORECASE,
)
# Saving again drops control characters, and changes line endings.
_FRAGILE = re.compile("[\0-\x08\x0b-\x1f\ufeff]")
_NOT_LETTERS = re.compile(r"[\W_]+")
_read_headers = msgspec.json.Decoder(Headers | dict[str, str]).decode

csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES * 4 // 3 + 8))


def _guarded(text: str) -> str:
    return text if _STAYS_TEXT.match(text) and not text[-1].isspace() else f"'{text}"


def _is_guarded(cell: str) -> bool:
    return cell[:1] == "'" and _guarded(cell[1:]) == cell


def write_rows(messages: Iterable[Message], losses: Losses) -> Iterator[bytes]:
    # Without the mark, Excel reads UTF-8 as the system's code page.
    yield codecs.BOM_UTF8 + ",".join(COLUMNS).encode() + b"\r\n"
    for message in messages:
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(_row(message) + _detail_cells(message))
        yield line.getvalue().encode()


def _row(message: Message) -> list[str]:
    envelope = [
        _guarded(message.subject),
        format_time(message.time_us) if message.time_us else "",
        _guarded(message.reply) if message.reply else "",
        msgspec.json.encode(message.headers).decode() if message.headers else "",
    ]
    with suppress(UnicodeDecodeError):
        if not _FRAGILE.search(text := message.payload.decode()):
            return [*envelope, detect(message.payload), text and _guarded(text), "", ""]
    shown, encoded = preview(message.payload, 1000), base64.b64encode(message.payload).decode()
    return [*envelope, shown.format, "", _guarded(shown.text + "…" * shown.cut), _guarded(encoded)]


def _detail_cells(message: Message) -> list[str]:
    texts = detail_texts(message)
    if (key := texts.get("key")) and _FRAGILE.search(key):
        texts["key_base64"] = base64.b64encode(texts.pop("key").encode()).decode()
    for name in texts.keys() & {"key", "key_base64"}:
        texts[name] = _guarded(texts[name])
    return [texts.get(name, "") for name in DETAILS]


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def find_header(lines: Iterable[str]) -> Header | None:
    """The first row with a cell that says `subject`."""
    for number, line in enumerate(islice(lines, _LINES_TO_FIND_THE_HEADER_IN), 1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            with suppress(csv.Error):
                cells = next(csv.reader([line[:4096]], delimiter=separator, skipinitialspace=True), [])
                if "subject" in map(_column, cells):
                    return Header(number, separator, cells)
    return None


def _column(cell: str) -> str:
    name = _NOT_LETTERS.sub("", cell.lower())
    return _ALIASES.get(name, name)


def read_rows(file: BinaryIO, name: str) -> Iterator[Message]:
    encoding = _encoding(file)
    line = 1
    with as_text(file, encoding, newline="") as text:
        lines = _lines(text)
        try:
            header = find_header(lines)
            if header is None:
                raise MessageFileError('no column is named "subject"; begin with a row such as subject,text')
            line = header.line
            columns = _columns(header)
            rows = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
            line += 1
            for row in rows:
                if "".join(row).strip() and row != header.cells:
                    yield _message(_cells(row, columns, header))
                line = header.line + rows.line_num + 1
        except UnicodeError:
            problem = f"the text is not valid {encoding}; save the file as UTF-8"
        except csv.Error as error:
            problem = f"the row cannot be read ({error}); close each quote, and double those inside a cell"
        except BusboardError as error:
            problem = str(error)
        else:
            return
    raise MessageFileError(f"{name}, line {line}: {problem}")


def _encoding(file: BinaryIO) -> str:
    """Excel's plain CSV is Windows-1252. A file in which some letters are sound UTF-8 is damaged instead."""
    file.seek(0)
    if (encoding := text_encoding(file.read(4))) != "utf-8":
        return encoding
    file.seek(0)
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    while block := file.read(MIB):
        if not decoder.decode(block).isascii():
            return "utf-8"
    return "cp1252"


def _lines(text: TextIO) -> Iterator[str]:
    quotes = 0
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise too_large("the line is too long for a message within")
        if not line.isascii():
            line.encode()
        # Files that were joined have a byte-order mark at each seam, and DOS tools end theirs with Ctrl-Z.
        yield line if quotes % 2 else line.lstrip("\ufeff\x1a")
        quotes += line.count('"')


def _columns(header: Header) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, cell in enumerate(header.cells):
        if not (column := _column(cell)):
            continue
        # Skipping a misspelt column would send messages other than those that were meant.
        if column not in COLUMNS:
            raise MessageFileError(f"the column {cell[:60]!r} is not known; {instead_of(column, COLUMNS)}")
        if columns.setdefault(column, index) != index:
            raise MessageFileError(f"two columns are named {column!r}; remove one")
    return columns


def _cells(row: list[str], columns: dict[str, int], header: Header) -> dict[str, str]:
    """The cells that are not empty."""
    width = max(columns.values()) + 1
    if len(row) < width or "".join(row[width:]).strip():
        raise MessageFileError(
            f"the row has {len(row)} cells, but the header on line {header.line} has {width}; "
            f"give it a cell for each column, and quote cells that hold {header.separator!r}"
        )
    cells = {}
    for column, index in columns.items():
        cell = row[index].replace("\r\n", "\n").replace("\r", "\n") if column == "text" else row[index]
        if _is_guarded(cell):
            cells[column] = cell[1:]
        elif trimmed := cell.strip():
            cells[column] = cell if column == "text" else trimmed
    return cells


def _message(cells: dict[str, str]) -> Message:
    if "subject" not in cells:
        raise MessageFileError("the subject is empty; give one such as orders.new, or remove the row")
    try:
        headers = _read_headers(cells["headers"]) if "headers" in cells else ()
    except msgspec.DecodeError:
        raise MessageFileError(
            f'"headers" is {cells["headers"][:60]!r}; write pairs of strings, like [["hop", "a"], ["hop", "b"]]'
        ) from None
    if "preview" in cells and "text" not in cells and "base64" not in cells:
        raise MessageFileError(
            'a "preview" is not a payload; put that under "text" or "base64", or clear the cell'
        )
    message = Message(
        cells["subject"],
        read_payload(cells.get("text"), cells.get("base64")),
        read_time(cells.get("time")),
        cells.get("reply") or None,
        tuple(headers.items()) if isinstance(headers, dict) else headers,
    )
    return with_details(message, cells)
