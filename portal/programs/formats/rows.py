"""Row sets, from a file of separated values or from a SELECT. It needs no installation."""

import io
import re
import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from bus.limits import MIB
from bus.programs.definition import MAX_ROWS, ProgramError
from bus.text.encodings import Charset
from bus.text.layouts import Layout
from bus.text.sizes import size_text
from cep.row_files.delimited import Delimited
from cep.row_files.records import Text
from portal.core.db.postgres_tls import verifying_options

Rows = list[dict[str, str]]

_MOST_BYTES = 64 * MIB
_SECONDS = 30
_SQLITE = "sqlite:///"
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


def _within_limits(rows: Iterable[dict[str, str]]) -> Rows:
    taken, size = [], 0
    for row in islice(rows, MAX_ROWS + 1):
        taken.append(row)
        size += sum(map(len, row.values()))
        if len(taken) > MAX_ROWS or size > _MOST_BYTES:
            raise ProgramError(
                f"a row set holds up to {MAX_ROWS:,} rows or {size_text(_MOST_BYTES)}; take fewer"
            )
    return taken


def rows_in_file(
    data: bytes,
    name: str,
    charset: Charset | None = None,
    layout: Layout | None = None,
    markers: Collection[str] = (),
) -> Rows:
    """`markers` are the names that the program's messages use, by which the header is known."""
    text = Text(io.BytesIO(data), name, charset)
    records = Delimited(
        text, markers, layout or Layout(note=charset.note if charset else None), exact_cells=False
    ).records()
    rows = _within_limits({column: cell or "" for column, cell in row.items()} for _, row in records)
    if not rows:
        raise ProgramError(f"{name} has no rows; give a line of column names, and a line for each row")
    return rows


def check_database_url(url: str) -> None:
    if not url.startswith((_SQLITE, "postgresql://", "postgres://")):
        raise ProgramError(
            "a database is given as sqlite:////path/to/file or postgresql://user:password@host/name"
        )


def select_rows(url: str, select: str) -> Rows:
    """One statement, which can change nothing."""
    check_database_url(url)
    return (
        _from_sqlite(url.removeprefix(_SQLITE), select)
        if url.startswith(_SQLITE)
        else _from_postgresql(url, select)
    )


def _cell(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _rows(description: Sequence[Any] | None, records: Iterable[Sequence[Any]]) -> Rows:
    names = [column[0] for column in description or ()]
    if len(set(names)) < len(names):
        raise ProgramError(f"the SELECT gives the columns {', '.join(names)}; name each differently with AS")
    return _within_limits(dict(zip(names, map(_cell, record), strict=True)) for record in records)


def _failure(error: Exception) -> ProgramError:
    return ProgramError(
        f"the database says: {str(error).strip().splitlines()[0]}. Give one SELECT that takes under {_SECONDS} s."
    )


def _from_sqlite(path: str, select: str) -> Rows:
    deadline = time.monotonic() + _SECONDS
    try:
        with closing(sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
            )
            database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_BYTES)
            cursor = database.execute(select)
            return _rows(cursor.description, cursor)
    except (sqlite3.Error, ValueError) as error:
        raise _failure(error) from None


def _postgresql_settings(url: str) -> dict[str, Any]:
    import psycopg

    # libpq would quote what it cannot read, and takes the end of a password with an @ or a / for the address.
    with suppress(psycopg.Error, UnicodeError):
        given: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
        if "@" not in given.get("host", "") and re.fullmatch(r"[\d,]*", given.get("port", "")):
            return given | verifying_options(given)
    raise ProgramError(
        "the database's URL is not valid; in its password write @ as %40, / as %2F and % as %25"
    )


def _from_postgresql(url: str, select: str) -> Rows:
    import psycopg

    limits: dict[str, Any] = {"connect_timeout": 10}
    try:
        with closing(psycopg.connect(**_postgresql_settings(url) | limits)) as database:
            database.read_only = True
            # For this transaction, since a pooler refuses startup options and shares sessions.
            database.execute(f"SET LOCAL statement_timeout = '{_SECONDS}s'")
            # A named cursor takes one statement, and only one that gives rows.
            with database.cursor("rows") as cursor:
                cursor.execute(select.encode())
                return _rows(cursor.description, cursor)
    except psycopg.Error as error:
        raise _failure(error) from None
