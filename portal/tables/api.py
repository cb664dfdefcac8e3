import asyncio
from typing import Any

import msgspec
from django.http import HttpResponse, StreamingHttpResponse
from ninja import Query, Router

from bus.errors import BusboardError
from bus.log import Gap, Position, Tail
from cep.json_rows import rows_from_json
from cep.tables.protocol import Bulk, Changes, Check, read_said
from portal.accounts.audit import audit
from portal.accounts.authentication import ADMIN, ANY_OPERATOR, ANY_VIEWER, ApiRequest
from portal.core.db.connections import in_thread
from portal.core.http.charsets import ResponseCharset
from portal.core.http.file_readings import FileReading
from portal.core.http.pagination import page_of
from portal.core.http.schemas import ROWS_BODY, PageParams
from portal.streams.log.keys import stream_log
from portal.streams.rows import MAX_POSTED_ROWS, typed_row
from portal.tables import overview, schemas
from portal.tables.access import (
    open_for_writing,
    open_table,
    open_tables,
    refuse_masked_values,
    require_whole_rows,
)
from portal.tables.models import Table
from portal.tables.replication.calls import Line
from portal.tables.replication.deltas import partition_of
from portal.tables.rows import reads
from portal.tables.rows.edits import edit_row
from portal.tables.rows.imports import import_rows
from portal.tables.rows.writes import check_writable, write_rows
from portal.tables.services import make_table

_MSGPACK = "application/vnd.msgpack"
# A smaller body is read in less time than a thread takes to hand it back.
_THREAD_BYTES = 500_000

router = Router(tags=["Tables"])


def _body(content_type: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {content_type: {"schema": {"type": "string"}}}}}


@router.get("/tables", response=schemas.TableList, auth=ANY_VIEWER, summary="All tables")
async def list_tables(request: ApiRequest, params: Query[PageParams]) -> schemas.TableList:
    tables = await open_tables(request.auth)
    names, next_cursor = page_of(sorted(tables), params)
    return schemas.TableList(
        items=[await overview.table_info(request.auth, tables[name]) for name in names], next=next_cursor
    )


@router.post("/tables", response=schemas.TableInfo, auth=ADMIN, summary="Make a table from a stream")
async def add_table(request: ApiRequest, body: schemas.MakeTable) -> schemas.TableInfo:
    await in_thread(make_table, request.auth, body)
    return await get_table(request, body.name)


@router.get(
    "/tables/{table}", response=schemas.TableInfo, auth=ANY_VIEWER, summary="A table and its replicas"
)
async def get_table(request: ApiRequest, table: str) -> schemas.TableInfo:
    return await overview.table_info(request.auth, await open_table(request.auth, table))


@router.get(
    "/tables/{table}/rows",
    auth=ANY_VIEWER,
    summary="Rows in the order of their keys, with every acknowledged write",
)
async def list_table_rows(
    request: ApiRequest, table: str, params: Query[schemas.TableRowParams]
) -> HttpResponse:
    page = await reads.list_rows(request.auth, await open_table(request.auth, table), params)
    return HttpResponse(msgspec.json.encode(page), "application/json")


@router.get("/tables/{table}/rows.csv", auth=ANY_VIEWER, summary="The rows as CSV")
async def download_rows(
    request: ApiRequest, table: str, order: Query[schemas.Order]
) -> StreamingHttpResponse:
    return await reads.rows_csv(request.auth, await open_table(request.auth, table), order)


async def _write(
    request: ApiRequest, table: Table, rows: list[Any], *, deletes: bool = False
) -> schemas.Written:
    if len(rows) > MAX_POSTED_ROWS:
        raise BusboardError(
            f"{len(rows):,} rows are too many for one request; send up to {MAX_POSTED_ROWS:,}"
        )
    check_writable(table)
    table.layout.check_keys(rows)
    await refuse_masked_values(request.auth, table, rows)
    detail = f"{len(rows):,} {'deleted' if deletes else 'written'}"
    await asyncio.gather(
        write_rows(table, rows, deletes=deletes),
        in_thread(audit, request.auth, "send", f"table {table}", detail),
    )
    return schemas.Written(rows=len(rows))


async def _rows_of(request: ApiRequest, table: Table) -> list[Any]:
    body, columns = request.body, table.layout.columns
    return (
        await asyncio.to_thread(rows_from_json, body, columns)
        if len(body) > _THREAD_BYTES
        else rows_from_json(body, columns)
    )


@router.put(
    "/tables/{table}/rows",
    response=schemas.Written,
    auth=ANY_OPERATOR,
    summary="Upsert a JSON array of whole rows; a mistake in any writes none",
    openapi_extra={"requestBody": ROWS_BODY},
)
async def put_rows(request: ApiRequest, table: str) -> schemas.Written:
    target = await open_for_writing(request.auth, table)
    return await _write(request, target, await _rows_of(request, target))


@router.delete(
    "/tables/{table}/rows",
    response=schemas.Written,
    auth=ANY_OPERATOR,
    summary="Delete a JSON array of keys",
    openapi_extra={"requestBody": ROWS_BODY},
)
async def delete_rows(request: ApiRequest, table: str) -> schemas.Written:
    target = await open_for_writing(request.auth, table)
    return await _write(request, target, await _rows_of(request, target), deletes=True)


@router.post(
    "/tables/{table}/typed",
    response=schemas.Written,
    auth=ANY_OPERATOR,
    summary="Add, change or replace a row given as text",
)
async def put_typed_row(request: ApiRequest, table: str, body: schemas.TypedWrite) -> schemas.Written:
    target = await open_for_writing(request.auth, table)
    if body.is_new or body.expected is not None:
        await edit_row(request.auth, target, body)
        return schemas.Written(rows=1)
    return await _write(request, target, [typed_row(target.writes, body.cells)])


@router.post(
    "/tables/{table}/import",
    response=FileReading,
    auth=ANY_OPERATOR,
    summary="Upsert the rows of a .csv or .jsonl file; columns that it lacks keep their values",
    openapi_extra=_body("text/csv"),
)
async def import_file(
    request: ApiRequest, response: HttpResponse, table: str, params: Query[schemas.ImportParams]
) -> FileReading:
    target = await open_for_writing(request.auth, table)
    reading = await import_rows(
        request.auth, target, request.body, params, ResponseCharset(params.encoding, response)
    )
    if not params.dry_run:
        await in_thread(audit, request.auth, "send", f"table {target}", f"{reading.rows:,} imported")
    return reading


@router.get(
    "/tables/{table}/leaders",
    response=schemas.TermList,
    auth=ANY_VIEWER,
    summary="The history of leadership, newest first",
)
async def list_leaders(request: ApiRequest, table: str) -> schemas.TermList:
    return await overview.leadership(await open_table(request.auth, table))


@router.post(
    "/tables/{table}/handover", response=schemas.TableInfo, auth=ADMIN, summary="Hand leadership over"
)
async def hand_over(request: ApiRequest, table: str, body: schemas.Handover) -> schemas.TableInfo:
    await overview.hand_over(request.auth, await open_table(request.auth, table), body)
    return await get_table(request, table)


@router.post(
    "/tables/{table}/replication",
    auth=ANY_VIEWER,
    summary="A follower's request to a leader",
    openapi_extra=_body(_MSGPACK),
)
async def ask_leader(request: ApiRequest, table: str) -> HttpResponse:
    target, said = await open_table(request.auth, table), read_said(request.body)
    if not (isinstance(said, Check | Bulk) and 0 <= said.partition < target.partitions):
        raise BusboardError(f"send a Check or a Bulk, for a partition below {target.partitions}")
    answer = await Line(target).insist(said, 5)
    await require_whole_rows(request.auth, target)
    return HttpResponse(msgspec.msgpack.encode(answer), _MSGPACK)


@router.get(
    "/tables/{table}/replication",
    auth=ANY_VIEWER,
    summary="For a follower: the next position, and the changes up to it",
)
async def read_changes(request: ApiRequest, table: str, params: Query[schemas.ChangeParams]) -> HttpResponse:
    target = await open_table(request.auth, table)
    tail = Tail(stream_log(target.deltas), Position.parse(params.position))
    deadline = asyncio.get_running_loop().time() + params.wait
    while True:
        changes = [
            Changes.of(target.layout, partition, item.batch.data)
            for item in await tail.read(wait_ms=100 if params.wait else None)
            if not isinstance(item, Gap) and (partition := partition_of(item, target.layout)) is not None
        ]
        if changes or asyncio.get_running_loop().time() >= deadline:
            await require_whole_rows(request.auth, target)
            return HttpResponse(msgspec.msgpack.encode((tail.position.token(), changes)), _MSGPACK)
