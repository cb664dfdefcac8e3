"""CSV that a spreadsheet opens as data."""

import csv
import io
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

# Without it, Excel reads UTF-8 as the system's code page.
BYTE_ORDER_MARK = BOM_UTF8
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return msgspec.json.encode(value).decode()
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def as_written(value: Any) -> Any:
    """Undoes the guard that `csv_lines` puts before text that looks like a formula."""
    return value[1:] if type(value) is str and value[:1] == "'" and _cell(value[1:]) == value else value


def csv_lines(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()
