"""Rows from a .csv or .jsonl file. It is checked whole before any of it is written."""

import asyncio
import io
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import Any

from bus.errors import BusboardError
from bus.text.encodings import Charset
from bus.text.layouts import Layout
from cep.columns import ColumnType, Row
from cep.expressions.values import value_text
from cep.json_rows import no_such_column, quoted, value_to_json
from cep.row_files import Conventions, DateOrder, DecimalMark, RowFile, RowFileError, TimeUnit
from cep.row_files.dates import zone_named
from cep.tables.patches import OMITTED, merged
from portal.accounts.roles import Principal
from portal.core.http.file_readings import SHOWN_ROWS, FileReading, ReadingError, file_reading
from portal.lineage.access import has_masks
from portal.lineage.services import record_posted
from portal.streams.origins import stream_holder
from portal.tables.access import refuse_masked_values
from portal.tables.models import Table
from portal.tables.replication.loader import ROWS_AT_ONCE
from portal.tables.rows.writes import append_patches, append_writes, check_writable, until_applied
from portal.tables.schemas import ImportParams


def _rows(file: RowFile, table: Table) -> Iterator[Row]:
    layout = table.layout
    for line, row in file.partial_rows(layout.columns, OMITTED):
        if isinstance(row, RowFileError):
            raise row
        for name in (
            name
            for name, at in zip(layout.key, layout.key_indexes, strict=True)
            if row[at] is None or row[at] is OMITTED
        ):
            raise RowFileError(
                f"{file.name}, line {line}: column {name!r} is part of the key, and is empty; fill it"
            )
        yield row


def _given(rows: list[Row]) -> list[Row]:
    return [merged(row, None) for row in rows]


def _opened(table: Table, body: bytes, params: ImportParams, charset: Charset, layout: Layout) -> RowFile:
    conventions = Conventions(
        zone_named(params.time_zone) if params.time_zone else None,
        DecimalMark(params.decimal_mark) if params.decimal_mark else None,
        DateOrder(params.date_order) if params.date_order else None,
        TimeUnit(params.time_unit) if params.time_unit else None,
        charset,
        exact_cells=True,
        layout=layout,
    )
    names = [column.name for column in table.layout.columns]
    for name in (name for name in layout.renamed.values() if name and name not in names):
        raise BusboardError(f"in table {table}, {no_such_column(name, names)}")
    file = RowFile(io.BytesIO(body), params.file_name, names, conventions)
    own = dict(zip(names, file.own_names(table.layout.columns), strict=True))
    targets = {own_name: name for name, own_name in own.items()}
    unused = [label for label, name in layout.read_as.items() if name and name not in targets]
    layout.read_as = {label: targets.get(name, "") for label, name in layout.read_as.items()}
    for name in (name for name in table.key if own[name] is None):
        raise RowFileError(f"{file.name} needs the key, and {no_such_column(name, file.names)}")
    if remark := charset.remark(file.name):
        layout.note(remark)
    if unused:
        layout.note(f"The table has no {', '.join(unused[:20])}, which is left out")
    if lacking := [name for name in names if own[name] is None]:
        layout.note(
            f"The file has no {', '.join(lacking[:20])}, which existing rows keep, and is NULL in new ones"
        )
    return file


def _lookalike(key: str) -> str | None:
    """Why a key may look like another one, and yet make a row of its own."""
    if key != key.strip():
        return "spaces around it"
    return (
        None
        if unicodedata.is_normalized("NFC", key)
        else "an accent as a code point of its own (Unicode NFD)"
    )


def _checked(
    table: Table, body: bytes, params: ImportParams, charset: Charset
) -> tuple[RowFile, FileReading]:
    layout, columns = params.layout(), table.layout.columns
    text_keys = [at for at in table.layout.key_indexes if columns[at].type is ColumnType.STRING]
    lookalikes: dict[str, str] = {}
    with file_reading(charset, layout) as reading:
        reading.known_names, reading.takes_any_name = [column.name for column in columns], False
        file = _opened(table, body, params, charset, layout)
        shown = [at for at, own in enumerate(file.own_names(columns)) if own]
        reading.headings = [columns[at].name for at in shown]
        for row in _rows(file, table):
            reading.count([_cell(row[at]) for at in shown] if reading.rows < SHOWN_ROWS else [])
            for at in text_keys:
                if cause := _lookalike(row[at]):
                    lookalikes.setdefault(cause, row[at])
        reading.date_order = params.date_order or (file.date_order.value if file.date_order else None)
        reading.decimal_mark = params.decimal_mark or (file.decimal_mark.value if file.decimal_mark else None)
        for cause, key in lookalikes.items():
            layout.note(
                f"The key {quoted(key)} has {cause}, so its row is another than that of the same key without"
            )
    return file, reading


def _cell(value: Any) -> str | None:
    if value is OMITTED:
        return "(unchanged)"
    return None if value is None else value_text(value_to_json(value))


async def import_rows(
    principal: Principal, table: Table, body: bytes, params: ImportParams, charset: Charset
) -> FileReading:
    check_writable(table)
    try:
        file, reading = await asyncio.to_thread(_checked, table, body, params, charset)
    except ReadingError as error:
        raise ReadingError(f"{error}. Nothing was written.", error.reading) from None
    if has_masks(principal):
        unchecked = _rows(file, table)
        while some := await asyncio.to_thread(list, islice(unchecked, ROWS_AT_ONCE)):
            await refuse_masked_values(principal, table, _given(some))
    if params.dry_run:
        return reading
    rows, done = _rows(file, table), 0
    while some := await asyncio.to_thread(list, islice(rows, ROWS_AT_ONCE)):
        is_whole = not any(OMITTED in row for row in some)
        await record_posted(
            stream_holder(table.writes), table.layout.columns, some if is_whole else _given(some)
        )
        try:
            await (append_writes if is_whole else append_patches)(table, some)
        except BusboardError as error:
            raise type(error)(f"{error} (the first {done:,} rows were written)") from None
        done += len(some)
    await until_applied(table, range(table.partitions))
    return reading
