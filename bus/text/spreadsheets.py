"""CSV that a spreadsheet opens as data, and from which every value can be read back."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec

# Without it, Excel reads UTF-8 as the system's code page.
BYTE_ORDER_MARK = BOM_UTF8
# Text that looks guarded already gets a guard too, so that taking one off is never wrong.
_needs_guard = re.compile(r"'* *[-=+@\t\r]").match
# Outside quotes, readers take an empty cell for NULL, and drop what is around a value.
_needs_quotes = re.compile(r'[,"\r\n]|\A(?:\Z|[\s\ufeff\x1a])|[\s\x1a]\Z').search


def _cell(value: Any, is_quoted: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        text = f"'{value}" if _needs_guard(value) else value
    elif isinstance(value, dict | list | bool):
        text = msgspec.json.encode(value).decode()
    else:
        return str(value)
    return '"' + text.replace('"', '""') + '"' if is_quoted or _needs_quotes(text) else text


def is_serial(number: float) -> bool:
    """Whether it is how a spreadsheet counts a day from 1927 to 2173."""
    return 10_000 <= number < 100_000


def date_of_serial(days: float) -> datetime:
    """Without a zone, and to the millisecond, which is all that a spreadsheet keeps. Raises OverflowError."""
    return datetime.fromisoformat("1899-12-30") + timedelta(milliseconds=round(days * 86_400_000))


def as_written(text: str) -> str:
    """Undoes the guard that `csv_lines` puts before text that looks like a formula."""
    return text[1:] if text[:1] == "'" and _needs_guard(text, 1) else text


def csv_lines(rows: Iterable[Sequence[Any]], header: Sequence[str] = ()) -> bytes:
    """NULL is an empty cell, and empty text is `""`. A row that spells the `header` is quoted, to differ from it."""
    lines, names = [], ",".join([_cell(name, False) for name in header])
    for row in rows:
        line = ",".join([_cell(value, False) for value in row])
        lines.append(",".join([_cell(value, True) for value in row]) if line == names else line)
    return "".join([f"{line}\r\n" for line in lines]).encode()
