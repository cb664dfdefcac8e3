"""Rows from a .csv or .jsonl file. It is checked whole before any of it is written."""

import asyncio
import io
import re
from collections.abc import Iterator
from itertools import islice

from bus.errors import BusboardError
from bus.text.encodings import Charset
from cep.columns import Row
from cep.json_rows import no_such_column
from cep.row_files import Conventions, DateOrder, DecimalMark, RowFile, RowFileError
from cep.row_files.dates import zone_named
from cep.tables.patches import OMITTED, merged
from portal.accounts.roles import Principal
from portal.lineage.access import has_masks
from portal.lineage.services import record_posted
from portal.streams.origins import stream_holder
from portal.tables.access import refuse_masked_values
from portal.tables.models import Table
from portal.tables.replication.loader import ROWS_AT_ONCE
from portal.tables.rows.writes import append_patches, append_writes, check_writable, until_applied
from portal.tables.schemas import ImportParams, Written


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


def _checked(table: Table, body: bytes, params: ImportParams, charset: Charset) -> tuple[RowFile, Written]:
    conventions = Conventions(
        zone_named(params.time_zone) if params.time_zone else None,
        DecimalMark(params.decimal_mark) if params.decimal_mark else None,
        DateOrder(params.date_order) if params.date_order else None,
        charset=charset,
        exact_cells=True,
    )
    names = [column.name for column in table.layout.columns]
    file = RowFile(io.BytesIO(body), params.file_name, names, conventions)
    own = dict(zip(names, file.own_names(table.layout.columns), strict=True))
    for name in (name for name in table.key if own[name] is None):
        raise RowFileError(f"{file.name} needs the key, and {no_such_column(name, file.names)}")
    notes = [note] if (note := charset.remark(file.name)) else []
    if unused := [name for name in file.names if name not in own.values()]:
        notes.append(f"The table has no {', '.join(unused[:20])}, which is left out")
    if lacking := [name for name in names if own[name] is None]:
        notes.append(
            f"The file has no {', '.join(lacking[:20])}, which existing rows keep, and is NULL in new ones"
        )
    return file, Written(rows=sum(1 for _ in _rows(file, table)), notes=notes)


async def import_rows(
    principal: Principal, table: Table, body: bytes, params: ImportParams, charset: Charset
) -> Written:
    check_writable(table)
    try:
        file, written = await asyncio.to_thread(_checked, table, body, params, charset)
    except BusboardError as error:
        # The reader names the command line's options.
        text = str(error).replace("name its unit with --time-unit", "write it as a date and time")
        raise BusboardError(re.sub(r"--(\w+)-(\w+) ", r"\1_\2=", f"{text}. Nothing was written.")) from None
    if has_masks(principal):
        unchecked = _rows(file, table)
        while some := await asyncio.to_thread(list, islice(unchecked, ROWS_AT_ONCE)):
            await refuse_masked_values(principal, table, _given(some))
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
    return written
