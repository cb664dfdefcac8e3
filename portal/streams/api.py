import asyncio

import msgspec
from django.http import HttpResponse
from ninja import Query, Router

from cep.ccl import ccl_vocabulary
from cep.json_rows import rows_from_json
from portal.accounts.authentication import ADMIN, ANY_OPERATOR, ANY_VIEWER, ApiRequest
from portal.configuration.plans import Plan, Terms
from portal.core.db.connections import in_thread
from portal.core.http.pagination import page_of
from portal.core.http.parameters import pick
from portal.core.http.responses import as_json
from portal.core.http.schemas import ROWS_BODY, PageParams
from portal.streams import overview, rows, schemas, services
from portal.streams.access import open_plumbing, open_stream, view_plumbing
from portal.streams.adapters.preview import preview_draft
from portal.streams.adapters.proposals import propose_stream
from portal.streams.log.keys import stream_log
from portal.streams.log.time_requests import bring_up_to_date
from portal.streams.models import Stream
from portal.streams.queries import services as query_services
from portal.streams.queries.live import plan_last_select
from portal.traffic.access import open_bus
from portal.traffic.schemas import Completion, CompletionList

router = Router(tags=["Streams"])

_TIME_PATIENCE_SECONDS = 0.3


async def _bring_up_to_date(*streams: Stream) -> None:
    await asyncio.gather(*(bring_up_to_date(stream_log(each), _TIME_PATIENCE_SECONDS) for each in streams))


@router.get(
    "/dataflow", response=schemas.Dataflow, auth=ANY_VIEWER, summary="All streams, adapters and queries"
)
async def dataflow(request: ApiRequest) -> HttpResponse:
    return as_json(await overview.dataflow(request.auth))


@router.get("/streams", response=schemas.StreamList, auth=ANY_VIEWER, summary="All streams")
async def list_streams(request: ApiRequest, params: Query[PageParams]) -> schemas.StreamList:
    topology = await view_plumbing(request.auth)
    names, next_cursor = page_of(sorted(topology.streams), params)
    await _bring_up_to_date(*(topology.streams[name] for name in names))
    return schemas.StreamList(
        items=await overview.stream_infos(request.auth, topology, names), next=next_cursor
    )


@router.post(
    "/streams", response=schemas.StreamInfo, auth=ADMIN, summary="Make a stream and its input adapter"
)
async def make_stream(request: ApiRequest, body: schemas.MakeStream) -> schemas.StreamInfo:
    await in_thread(services.make_stream, request.auth, body)
    return await get_stream(request, body.stream)


@router.get(
    "/buses/{bus}/proposal", response=schemas.Proposal, summary="Columns for a subject's recent messages"
)
async def proposal(request: ApiRequest, bus: str, params: Query[schemas.ProposalParams]) -> schemas.Proposal:
    return await propose_stream(
        await open_bus(request.auth, bus), params, (await open_plumbing(request.auth)).streams
    )


@router.post(
    "/buses/{bus}/proposal/rows",
    response=schemas.Preview,
    auth=ADMIN,
    summary="The rows that some columns would make of recent messages; it changes nothing",
)
async def proposed_rows(request: ApiRequest, bus: str, body: schemas.DraftMapping) -> schemas.Preview:
    return await preview_draft(await open_bus(request.auth, bus), body)


@router.get(
    "/streams/{stream}",
    response=schemas.StreamInfo,
    auth=ANY_VIEWER,
    summary="A stream's columns and counters",
)
async def get_stream(request: ApiRequest, stream: str) -> schemas.StreamInfo:
    topology = await open_plumbing(request.auth)
    await _bring_up_to_date(found := pick("stream", stream, topology.streams))
    return (await overview.stream_infos(request.auth, topology, [found.name]))[0]


@router.get("/streams/{stream}/rows", auth=ANY_VIEWER, summary="Retained rows, newest first")
async def list_rows(request: ApiRequest, stream: str, params: Query[schemas.RowParams]) -> HttpResponse:
    page = await rows.list_rows(request.auth, await open_stream(request.auth, stream), params)
    return HttpResponse(msgspec.json.encode(page), "application/json")


@router.post(
    "/streams/{stream}/rows",
    response=schemas.Appended,
    auth=ANY_OPERATOR,
    summary="Append a JSON array of rows; a mistake in any appends none",
    openapi_extra={"requestBody": ROWS_BODY},
)
async def post_rows(request: ApiRequest, stream: str) -> schemas.Appended:
    target = await open_stream(request.auth, stream)
    return await rows.append_rows(
        request.auth, target, await asyncio.to_thread(rows_from_json, request.body, target.schema)
    )


@router.post(
    "/streams/{stream}/typed",
    response=schemas.Appended,
    auth=ANY_OPERATOR,
    summary="Append a row given as text",
)
async def post_typed_row(request: ApiRequest, stream: str, body: schemas.TypedRow) -> schemas.Appended:
    target = await open_stream(request.auth, stream)
    return await rows.append_rows(request.auth, target, [rows.typed_row(target, body.cells)])


@router.get("/adapters", response=schemas.AdapterList, summary="All adapters")
async def list_adapters(request: ApiRequest, params: Query[PageParams]) -> schemas.AdapterList:
    topology = await view_plumbing(request.auth)
    names, next_cursor = page_of(sorted(topology.adapters), params)
    return schemas.AdapterList(items=await overview.adapter_infos(topology, names), next=next_cursor)


@router.get(
    "/adapters/{adapter}", response=schemas.AdapterInfo, summary="An adapter's state, and what did not fit"
)
async def get_adapter(request: ApiRequest, adapter: str) -> schemas.AdapterInfo:
    topology = await view_plumbing(request.auth)
    return (await overview.adapter_infos(topology, [pick("adapter", adapter, topology.adapters).name]))[0]


@router.get("/queries", response=schemas.QueryList, summary="All running queries")
async def list_queries(request: ApiRequest, params: Query[PageParams]) -> schemas.QueryList:
    topology = await view_plumbing(request.auth)
    names, next_cursor = page_of(sorted(topology.queries), params)
    return schemas.QueryList(items=await overview.query_infos(topology, names), next=next_cursor)


@router.post(
    "/queries",
    response=schemas.QueryInfo | Plan,
    auth=ADMIN,
    summary="Save a running query; a dry run gives the plan",
)
async def save_query(
    request: ApiRequest, body: schemas.SaveQuery, terms: Query[Terms]
) -> schemas.QueryInfo | Plan:
    plan = await in_thread(query_services.save_query, request.auth, body, terms)
    return plan if terms.dry_run else await get_query(request, body.name)


@router.get("/queries/{query}", response=schemas.QueryInfo, summary="A running query's text and state")
async def get_query(request: ApiRequest, query: str) -> schemas.QueryInfo:
    topology = await view_plumbing(request.auth)
    return (await overview.query_infos(topology, [pick("query", query, topology.queries).name]))[0]


@router.post(
    "/query/check",
    response=schemas.QueryCheck,
    auth=ANY_VIEWER,
    summary="Check a query's text; it changes nothing",
)
async def check_query(request: ApiRequest, body: schemas.QueryText) -> schemas.QueryCheck:
    topology = await open_plumbing(request.auth)
    shapes = {name: stream.shape for name, stream in topology.streams.items()}
    select, plan, _ = await asyncio.to_thread(plan_last_select, body, topology, shapes)
    return schemas.QueryCheck(columns=overview.column_infos(plan.columns), target=select.target)


@router.get(
    "/query/completions", response=CompletionList, auth=ANY_VIEWER, summary="The words of the query language"
)
async def query_completions(request: ApiRequest) -> CompletionList:
    words = [
        Completion(label=word.name, kind=word.kind, detail=word.description) for word in ccl_vocabulary()
    ]
    return CompletionList(items=words, next=None)
