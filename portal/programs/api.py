from typing import Any, Literal

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Query, Router, Status

from bus.programs import definition
from portal.accounts.audit import audit
from portal.accounts.authentication import OPERATOR, ApiRequest
from portal.accounts.roles import Principal, Role
from portal.configuration.answers import PLAN_OR_NOTHING, plan_or_nothing
from portal.configuration.plans import Plan, Terms
from portal.core.db.connections import in_thread
from portal.core.http.charsets import Encoding, ResponseCharset
from portal.core.http.downloads import download
from portal.core.http.file_readings import FileReading, file_reading
from portal.core.http.pagination import decode_cursor, encode_cursor
from portal.core.http.schemas import BYTES_BODY, PageParams
from portal.programs import overview, previews, references, schemas, services
from portal.programs.formats.files import WRITERS, read_program_file
from portal.programs.formats.rows import rows_in_file
from portal.programs.models import Database, Program, VariableSet
from portal.programs.services import PROGRAMS, VARIABLES
from portal.traffic.access import open_bus
from portal.traffic.schemas import Source

router = Router(tags=["Programs"])


async def _page(rows: QuerySet[Any], params: PageParams) -> tuple[list[Any], str | None]:
    found = await in_thread(list, rows.filter(name__gte=decode_cursor(params.cursor))[: params.limit + 1])
    return found[: params.limit], encode_cursor(found[-1].name) if len(found) > params.limit else None


def _saved(row: Program) -> schemas.SaveProgram:
    return schemas.SaveProgram(program=row.for_editing(), version=row.version)


@router.get("/programs", response=schemas.ProgramList, summary="Publishers, subscribers and simulators")
async def list_programs(request: ApiRequest, params: Query[PageParams]) -> schemas.ProgramList:
    rows, cursor = await _page(Program.objects.all(), params)
    return schemas.ProgramList(items=await overview.program_infos(rows), next=cursor)


@router.get("/programs/{name}", response=schemas.SaveProgram, summary="A program's definition")
async def get_program(request: ApiRequest, name: str) -> schemas.SaveProgram:
    return _saved(await in_thread(PROGRAMS.named, name))


@router.put(
    "/programs/{name}", response=schemas.SaveProgram | Plan, auth=OPERATOR, summary="Make or change it"
)
async def save_program(
    request: ApiRequest, name: str, body: schemas.SaveProgram, terms: Query[Terms]
) -> schemas.SaveProgram | Plan:
    plan = await in_thread(services.save_program, request.auth, name, body, terms)
    return plan if terms.dry_run else _saved(await in_thread(PROGRAMS.named, name))


@router.delete("/programs/{name}", response=PLAN_OR_NOTHING, auth=OPERATOR, summary="Delete it")
async def delete_program(request: ApiRequest, name: str, terms: Query[Terms]) -> Plan | Status[None]:
    return plan_or_nothing(await in_thread(PROGRAMS.delete_named, request.auth, name, terms), terms)


@router.post(
    "/programs/{name}/start", response=schemas.ProgramConsole, auth=OPERATOR, summary="Start it anew"
)
async def start_program(request: ApiRequest, name: str, body: schemas.StartProgram) -> schemas.ProgramConsole:
    await in_thread(services.start_program, request.auth, name, body)
    return await overview.program_console(name)


@router.post(
    "/programs/{name}/deliver",
    response=schemas.ProgramConsole,
    auth=OPERATOR,
    summary="Deliver its certified backlog, and send nothing new",
)
async def deliver_backlog(request: ApiRequest, name: str) -> schemas.ProgramConsole:
    await in_thread(services.deliver_backlog, request.auth, name)
    return await overview.program_console(name)


@router.post("/programs/{name}/stop", response=schemas.ProgramConsole, auth=OPERATOR, summary="Stop it")
async def stop_program(request: ApiRequest, name: str) -> schemas.ProgramConsole:
    await in_thread(services.stop_program, request.auth, name)
    return await overview.program_console(name)


@router.get(
    "/programs/{name}/console", response=schemas.ProgramConsole, summary="Its counters, log and messages"
)
async def get_console(request: ApiRequest, name: str) -> schemas.ProgramConsole:
    return await overview.program_console(name)


def _file_text(principal: Principal, name: str, format: str) -> str:
    """An admin's file also has its bus's address, so that it runs where there is no installation."""
    row = PROGRAMS.named(name)
    program = references.self_contained(row.definition(), row.chosen)
    bus = references.bus_of(program, row.secrets)
    if principal.role is Role.ADMIN and bus.bus_kind.options:
        program.transport = {"kind": bus.kind, **bus.shown_options()}
        if bus.pk and bus.exact_id and (ids := bus.bus_kind.client_ids):  # or it would throw the bridge out
            program.transport[ids.option] = ids.varied(bus.exact_id)
    return WRITERS[format](program)


@router.get(
    "/programs/{name}/file", summary="Download it, with its list, variables and rules, or as a script"
)
async def download_program(
    request: ApiRequest, name: str, format: Literal["yaml", "xml", "py"] = "yaml"
) -> HttpResponse:
    text = await in_thread(_file_text, request.auth, name, format)
    return download(f"{name}.{format}", "text/plain; charset=utf-8", text)


@router.post(
    "/program-files",
    response=definition.Program,
    auth=OPERATOR,
    summary="Read a program's file",
    openapi_extra=BYTES_BODY,
)
async def read_program(
    request: ApiRequest, response: HttpResponse, file_name: str, encoding: Encoding = ""
) -> definition.Program:
    charset = ResponseCharset(encoding, response)
    program = await in_thread(read_program_file, request.read(), file_name[:300], None, "", charset)
    return program.model_copy(update={"transport": {}}) if program.bus else program


@router.post(
    "/program-preview", response=schemas.ResponsePreview, auth=OPERATOR, summary="Try a response on a sample"
)
async def preview_response(request: ApiRequest, body: schemas.ResponseTrial) -> schemas.ResponsePreview:
    return await in_thread(previews.preview, body)


@router.get(
    "/buses/{bus}/messages/{id}/simulator",
    response=schemas.SimulatorProposal,
    summary="A simulator for this request",
)
async def propose_simulator(
    request: ApiRequest, bus: str, id: str, source: Query[Source]
) -> schemas.SimulatorProposal:
    return await previews.propose(await open_bus(request.auth, bus, source), id)


@router.get("/variables", response=schemas.VariableSetList, summary="Named sets of variables")
async def list_variables(request: ApiRequest, params: Query[PageParams]) -> schemas.VariableSetList:
    rows, cursor = await _page(VariableSet.objects.all(), params)
    return schemas.VariableSetList(
        items=[
            schemas.VariableSetInfo(name=row.name, values=row.values, version=VARIABLES.version_of(row))
            for row in rows
        ],
        next=cursor,
    )


@router.put("/variables/{name}", response=PLAN_OR_NOTHING, auth=OPERATOR, summary="Make or change a set")
async def save_variables(
    request: ApiRequest, name: str, body: schemas.VariableValues, terms: Query[Terms]
) -> Plan | Status[None]:
    return plan_or_nothing(await in_thread(services.save_variables, request.auth, name, body, terms), terms)


@router.delete("/variables/{name}", response=PLAN_OR_NOTHING, auth=OPERATOR, summary="Delete a set")
async def delete_variables(request: ApiRequest, name: str, terms: Query[Terms]) -> Plan | Status[None]:
    return plan_or_nothing(await in_thread(VARIABLES.delete_named, request.auth, name, terms), terms)


@router.get("/databases", response=schemas.DatabaseList, summary="The databases that rows can come from")
async def list_databases(request: ApiRequest, params: Query[PageParams]) -> schemas.DatabaseList:
    rows, cursor = await _page(Database.objects.all(), params)
    return schemas.DatabaseList(items=[schemas.ProgramName(name=row.name) for row in rows], next=cursor)


@router.post("/databases/{name}/rows", response=schemas.RowSet, auth=OPERATOR, summary="Run a SELECT")
async def select_rows(request: ApiRequest, name: str, body: schemas.Select) -> schemas.RowSet:
    rows = await in_thread(references.rows_from, name, body.select)
    await in_thread(audit, request.auth, "select", f"database {name}", body.select[:500])
    return schemas.RowSet(rows=rows)


@router.post(
    "/row-files",
    response=schemas.RowSet | FileReading,
    auth=OPERATOR,
    summary="Read a CSV file's rows",
    openapi_extra=BYTES_BODY,
)
async def read_rows(
    request: ApiRequest, response: HttpResponse, params: Query[schemas.RowFileParams]
) -> schemas.RowSet | FileReading:
    charset, layout = ResponseCharset(params.encoding, response), params.layout()
    with file_reading(charset, layout) as reading:
        reading.known_names = params.marker
        rows = await in_thread(rows_in_file, request.read(), params.file_name, charset, layout, params.marker)
    if not params.dry_run:
        return schemas.RowSet(rows=rows)
    reading.headings = list(rows[0])
    for row in rows:
        reading.count(list(row.values()))
    return reading
