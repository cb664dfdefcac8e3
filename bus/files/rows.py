"""CSV: one row for each message, in cells that a spreadsheet neither runs nor reinterprets."""

import base64
import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import BinaryIO

import msgspec

from bus.codecs import detect, preview
from bus.errors import BusboardError
from bus.files.base import (
    DETAILS,
    Losses,
    MessageFileError,
    detail_texts,
    instead_of,
    mistake,
    read_payload,
    read_time,
    too_large,
    with_details,
    written_details,
)
from bus.files.lines import MAX_LINE_CHARACTERS
from bus.message import Headers, Message
from bus.text.csv import Header, find_header, loose_name, rows_below
from bus.text.encodings import Charset, TextError, TextFile
from bus.times import format_time

COLUMNS = ("subject", "time", "reply", "headers", "format", "text", "preview", "base64", *DETAILS)
_ALIASES = {"sendsubject": "subject", "replysubject": "reply", "payload": "text", "keybase64": "key_base64"}
_HEADER_CHARACTERS = 4096

# Any other start may be taken for a formula, a number, a date or a truth value.
_STAYS_TEXT = re.compile(
    r"(?!(?:true|false)\Z|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./ ]*\d)(?:[^\W\d]|[{\[<])",
    re.IGNORECASE,
)
# Saving again drops control characters, and changes line endings.
_FRAGILE = re.compile("[\0-\x08\x0b-\x1f\ufeff]")
_read_headers = msgspec.json.Decoder(Headers | dict[str, str]).decode


def _guarded(text: str) -> str:
    return text if _STAYS_TEXT.match(text) and not text[-1].isspace() else f"'{text}"


def _is_guarded(cell: str) -> bool:
    return cell[:1] == "'" and _guarded(cell[1:]) == cell


def write_rows(messages: Iterable[Message], losses: Losses) -> Iterator[bytes]:
    # Without the mark, Excel reads UTF-8 as the system's code page.
    yield codecs.BOM_UTF8 + ",".join(COLUMNS).encode() + b"\r\n"
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), quoting=csv.QUOTE_ALL)
    for message in messages:
        writer.writerow(_row(message) + _detail_cells(message))
        yield lines.pop().encode()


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
    if not (details := written_details(message)):
        return [""] * len(DETAILS)
    texts = detail_texts(details)
    if (key := texts.get("key")) and _FRAGILE.search(key):
        texts["key_base64"] = base64.b64encode(texts.pop("key").encode()).decode()
    for name in texts.keys() & {"key", "key_base64"}:
        texts[name] = _guarded(texts[name])
    return [texts.get(name, "") for name in DETAILS]


def message_header(lines: Iterable[str]) -> Header | None:
    """The row with a cell that says `subject`."""
    header = find_header((line[:_HEADER_CHARACTERS] for line in lines), ["subject"], _column)
    return header if "subject" in map(_column, header.cells) else None


def _column(cell: str) -> str:
    name = loose_name(cell)
    return _ALIASES.get(name, name) if name.isalnum() else ""


def read_rows(file: BinaryIO, name: str, charset: Charset | None = None) -> Iterator[Message]:
    text, line = TextFile(file, name, charset), 1
    try:
        header = message_header(_lines(text))
        if header is None:
            raise MessageFileError('no column is named "subject"; begin with a row such as subject,text')
        line = header.line
        columns = _columns(header)
        width = max(columns.values()) + 1
        for line, row in rows_below(header, _lines(text)):
            # More likely the rest of a payload that was not quoted than a remark.
            if "".join(row[width:]).strip():
                raise header.misfit(row, line)
            yield _message(_cells(row, columns))
    except BusboardError as error:
        raise mistake(name, line, error) from None


def _lines(text: TextFile) -> Iterator[str]:
    for number, line in enumerate(text.lines(MAX_LINE_CHARACTERS + 1, newline=""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise TextError(str(too_large("the line is too long for a message within")), number)
        yield line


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


def _cells(row: list[str], columns: dict[str, int]) -> dict[str, str]:
    """The cells that are not empty."""
    cells = {}
    for column, index in columns.items():
        if not row[index]:
            continue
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
