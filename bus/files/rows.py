"""CSV: one row for each message, in cells that a spreadsheet neither runs nor reinterprets."""

import base64
import codecs
import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from types import SimpleNamespace
from typing import BinaryIO

import msgspec

from bus.codecs import UNBOUND, detect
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
from bus.text.csv import loose_name
from bus.text.csv_headers import find_header
from bus.text.encodings import Charset, TextError, TextFile
from bus.text.layouts import Layout
from bus.text.spreadsheets import date_of_serial, is_serial
from bus.text.times import epoch_us, format_time

COLUMNS = ("subject", "time", "reply", "headers", "format", "text", "preview", "base64", *DETAILS)
_ALIASES = {"sendsubject": "subject", "replysubject": "reply", "payload": "text", "keybase64": "key_base64"}
_PAYLOADS = ("text", "base64")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+][0-9]{1,2})?")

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
    shown, encoded = (
        UNBOUND.preview(message, 1000),
        base64.b64encode(message.payload).decode(),
    )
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


def has_subjects(lines: Sequence[str]) -> bool:
    return "subject" in map(_column, find_header(lines, ["subject"], _column).cells)


def _column(cell: str) -> str:
    name = loose_name(cell)
    return _ALIASES.get(name, name) if name.isalnum() else ""


def read_rows(file: BinaryIO, name: str, charset: Charset | None, layout: Layout) -> Iterator[Message]:
    text, line = TextFile(file, name, charset), 1
    try:
        header = layout.find(_lines(text), name, ["subject"], _column)
        line, names = header.line or 1, layout.names(header.cells, name)
        columns, fields = _columns(names, layout.renamed.values())
        read_as = {index: column for column, index in (columns | fields).items()}
        layout.read_as = {label: read_as.get(index, "") for index, label in enumerate(layout.read_as)}
        if unused := [label for at, label in enumerate(layout.read_as) if names[at] and at not in read_as]:
            layout.note(f"{name}: a message has no {', '.join(unused[:20])}, which is left out")
        if fields:
            layout.note(
                f"{name} has no text or base64, so each payload is JSON of {', '.join(list(fields)[:20])}"
            )
        for line, row in layout.rows(header, names, _lines(text), name):  # noqa: B007
            cells = _cells(row, columns)
            if fields and cells.get("null", "").lower() != "true":
                cells["text"] = msgspec.json.encode(
                    {key: _json(row[at]) for key, at in fields.items()}
                ).decode()
            yield _message(cells)
    except BusboardError as error:
        raise mistake(name, line, error) from None


def _lines(text: TextFile) -> Iterator[str]:
    for number, line in enumerate(text.lines(MAX_LINE_CHARACTERS + 1, newline=""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise TextError(str(too_large("the line is too long for a message within")), number)
        yield line


def _columns(names: Sequence[str], chosen: Collection[str]) -> tuple[dict[str, int], dict[str, int]]:
    """The places of the message's own columns, and of those that make its payload if none of them is that."""
    known = list(map(_column, names))
    if "subject" not in known:
        raise MessageFileError('no column is named "subject"; begin with a row such as subject,text')
    has_payload = not set(_PAYLOADS).isdisjoint(known)
    columns: dict[str, int] = {}
    fields: dict[str, int] = {}
    for index, (name, column) in enumerate(zip(names, known, strict=True)):
        if not column:
            continue
        is_field = column not in COLUMNS or (column == "format" and not has_payload)
        # Skipping a misspelt column would send messages other than those that were meant.
        if is_field and name not in chosen and _is_misspelt(column, has_payload):
            raise MessageFileError(f"the column {name[:60]!r} is not known; {instead_of(column, COLUMNS)}")
        if is_field and has_payload:
            continue
        places, key = (fields, name) if is_field else (columns, column)
        if places.setdefault(key, index) != index:
            raise MessageFileError(f"two columns are named {key!r}; remove one")
    if not (has_payload or fields.keys() - {"format"} or "null" in columns):
        raise MessageFileError(
            'no column holds a payload; add one named "text" (empty for empty messages), or columns for its fields'
        )
    return columns, fields


def _is_misspelt(column: str, has_payload: bool) -> bool:
    if has_payload:
        return bool(get_close_matches(column[:60], COLUMNS, cutoff=0.7))
    # Among the names of fields, `next` and `test` are no mistakes.
    return sorted(column) in map(sorted, _PAYLOADS)


def _json(cell: str | None) -> object:
    """Numbers stay as they are spelled. A code such as 007 is no number in JSON, and so is text."""
    if cell is None:
        return None
    if _JSON_NUMBER.fullmatch(word := cell.strip()):
        return msgspec.Raw(word.encode())
    return {"true": True, "false": False}.get(word.lower(), cell[1:] if _is_guarded(cell) else cell)


def _cells(row: list[str | None], columns: dict[str, int]) -> dict[str, str]:
    """The cells that are not empty."""
    cells = {}
    for column, index in columns.items():
        if not (cell := row[index]):
            continue
        if column == "text":
            cell = cell.replace("\r\n", "\n").replace("\r", "\n")
        if _is_guarded(cell):
            cells[column] = cell[1:]
        elif kept := (cell if column in ("text", "key") else cell.strip()):
            cells[column] = kept
    for column in cells.keys() & {"time", "produced"}:
        if _JSON_NUMBER.fullmatch(cells[column]):
            cells[column] = _time_of_number(cells[column])
    return cells


def _time_of_number(text: str) -> str:
    """As ISO 8601, if the number's size shows its unit."""
    if is_serial(float(text)):
        return f"{date_of_serial(float(text)).isoformat()}Z"
    # 1.77297E+15 has lost digits.
    return format_time(time_us) if "e" not in text.lower() and (time_us := epoch_us(text)) else text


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
