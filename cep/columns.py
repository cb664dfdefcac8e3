"""Typed rows: what streams hold and queries compute on."""

from enum import StrEnum
from typing import Any, NamedTuple


class ColumnType(StrEnum):
    """Each comment says what a row holds for it, besides None for NULL."""

    BOOLEAN = "boolean"  # bool
    INTEGER = "integer"  # int of 32 bits
    LONG = "long"  # int of 64 bits
    FLOAT = "float"  # float
    STRING = "string"  # str
    TIMESTAMP = "timestamp"  # datetime in UTC
    INTERVAL = "interval"  # timedelta
    BLOB = "blob"  # bytes
    XML = "xml"  # str


class Column(NamedTuple):
    name: str
    type: ColumnType


Schema = tuple[Column, ...]
Row = tuple[Any, ...]


class Rows(NamedTuple):
    """Rows and their hidden times in microseconds, side by side."""

    times: list[int]
    rows: list[Row]
