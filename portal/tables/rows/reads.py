"""A table's rows as pages, as CSV, and as a live window."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from itertools import islice
from typing import Any, TypeVar

import msgspec
from django.http import StreamingHttpResponse

from bus.errors import BusboardError
from bus.masks import MASK
from bus.redis.client import REDIS_FAILURES
from bus.text.spreadsheets import BYTE_ORDER_MARK, csv_lines
from cep.columns import Row
from cep.expressions import value_text
from cep.json_rows import row_to_json, rows_from_json, value_to_json
from cep.tables.layout import Layout
from cep.tables.view import TableView
from portal.accounts.roles import Principal
from portal.core.db.sql import chunks
from portal.core.errors import ParameterError, UnavailableError
from portal.core.http.downloads import streamed_download
from portal.core.http.pagination import decode_cursor, encode_cursor, seal, unseal
from portal.lineage.access import has_masks
from portal.lineage.columns import ColumnMasks
from portal.streams.overview import column_infos
from portal.tables.access import open_table, table_masks
from portal.tables.models import Table
from portal.tables.replication.loader import ROWS_AT_ONCE
from portal.tables.rows.masked_view import stand_in
from portal.tables.rows.mirror import Mirror, mirror_of
from portal.tables.schemas import GridFrame, GridParams, GridRow, Order, TableRowParams
from portal.traffic.messages.rows import shorten

T = TypeVar("T")

_FRAME_SECONDS = 0.1
_SETTINGS_SECONDS = 2
_CELL_CHARACTERS = 200
# Within daphne's limit for a frame.
_FRAME_CHARACTERS = 200_000


def _key_json(layout: Layout, row: Row) -> str:
    key = {name: value_to_json(row[at]) for name, at in zip(layout.key, layout.key_indexes, strict=True)}
    return msgspec.json.encode(key).decode()


async def _current(table: Table) -> Mirror:
    mirror = await mirror_of(table)
    await mirror.catch_up()
    return mirror


def _read_key(layout: Layout, text: str) -> Any:
    (row,) = rows_from_json(text.encode(), layout.columns)
    layout.check_keys([row])
    return layout.key_of(row)


def _masked(layout: Layout, rows: list[Row], masks: ColumnMasks) -> list[Row]:
    return masks.rows([column.name for column in layout.columns], rows)


async def _read(
    principal: Principal, mirror: Mirror, order: Order, take: Callable[[TableView], T]
) -> tuple[T, ColumnMasks]:
    """Takes rows from a view, with masks that are no older than they are."""
    masks = await table_masks(principal, mirror.table)
    while True:
        taken, before = take(await mirror.view(order.sort, order.where, masks)), masks
        if (masks := await table_masks(principal, mirror.table)) == before:
            return taken, masks


async def list_rows(principal: Principal, table: Table, params: TableRowParams) -> dict[str, Any]:
    layout = table.layout
    try:
        only = _read_key(layout, params.key) if params.key else None
    except (BusboardError, ValueError):
        problem = (
            f"{shorten(params.key, 80)!r} is not a key; give one JSON object with {', '.join(layout.key)}"
        )
        raise ParameterError("key", problem) from None
    is_sealed = has_masks(principal)
    try:
        cursor = unseal(params.cursor) if is_sealed else params.cursor
        after = _read_key(layout, decode_cursor(cursor)) if params.cursor else None
    except (BusboardError, ValueError):
        raise ParameterError("cursor", "this cursor is not valid; pass a page's `next`") from None
    mirror = await _current(table)

    def page(view: TableView) -> list[Row]:
        if params.key:
            entries = view.entries.irange(view.entry_of_key(only), view.entry_of_key(only))
        else:
            entries = view.entries.irange(
                view.entry_of_key(after) if params.cursor else None, inclusive=(False, True)
            )
        return mirror.rows(view.keys(islice(entries, params.limit + 1)))

    rows, masks = await _read(principal, mirror, Order(where=params.where), page)
    if params.key:
        masks.refuse("key", layout.key, "be looked up")
        rows = [row for row in rows if layout.key_of(_masked(layout, [row], masks)[0]) == only]
    following = encode_cursor(_key_json(layout, rows[-2])) if len(rows) > params.limit else None
    return {
        "items": [masks.record(row_to_json(row, layout.columns)) for row in rows[: params.limit]],
        "next": seal(following) if following and is_sealed else following,
    }


async def rows_csv(principal: Principal, table: Table, order: Order) -> StreamingHttpResponse:
    """As they are at this moment."""
    mirror = await _current(table)
    stored, masks = await _read(
        principal,
        mirror,
        order,
        lambda view: mirror.stored(view.window(0, len(view.entries), descending=order.descending)),
    )

    async def lines() -> AsyncIterator[bytes]:
        header = [column.name for column in table.layout.columns]
        yield BYTE_ORDER_MARK + csv_lines([header])
        for some in chunks(stored, ROWS_AT_ONCE):
            rows = _masked(table.layout, mirror.copies[0].decoded(some), masks)
            yield csv_lines([list(map(value_to_json, row)) for row in rows], header)
            await asyncio.sleep(0)

    return streamed_download(f"{table}.csv", "text/csv; charset=utf-8", lines())


async def _fill(principal: Principal, frame: GridFrame, mirror: Mirror, params: GridParams) -> None:
    def window(view: TableView) -> list[Row]:
        frame.matched, frame.total = len(view.entries), sum(len(copy.rows) for copy in mirror.copies)
        return mirror.rows(view.window(params.offset, params.count, descending=params.descending))

    (rows, masks), layout, characters = await _read(principal, mirror, params, window), mirror.layout, 0
    for row, shown in zip(rows, _masked(layout, rows, masks), strict=True):
        cells = [None if value is None else shorten(value_text(value), _CELL_CHARACTERS) for value in shown]
        is_masked = masks and layout.key_of(shown) != layout.key_of(row)
        row_id = (
            f'{{"{MASK}":"{stand_in(layout.key_of(row)).hex()}"}}' if is_masked else _key_json(layout, row)
        )
        frame.rows.append(GridRow(id=row_id, cells=cells))
        characters += len(frame.rows[-1].id) + sum(len(cell or "") + 4 for cell in cells)
        if characters > _FRAME_CHARACTERS:
            return


async def grid_frames(principal: Principal, params: GridParams) -> AsyncGenerator[GridFrame]:
    sent, seen, settings_at = None, None, 0.0
    while True:
        if time.monotonic() > settings_at:
            table, settings_at = (
                await open_table(principal, params.table),
                time.monotonic() + _SETTINGS_SECONDS,
            )
            seen = None
        columns = column_infos(table.layout.columns)
        frame = GridFrame(
            columns=columns, key=table.key, offset=params.offset, rows=[], matched=0, total=0, problem=None
        )
        try:
            mirror = await mirror_of(table)
            is_stale, seen = seen != (id(mirror), mirror.version), (id(mirror), mirror.version)
            if is_stale:
                await _fill(principal, frame, mirror, params)
        except (UnavailableError, *REDIS_FAILURES) as error:
            frame.problem, is_stale = str(error), True
        if is_stale and frame != sent:
            yield (sent := frame)
        await asyncio.sleep(_FRAME_SECONDS * (5 if frame.problem else 1))
