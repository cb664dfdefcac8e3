"""Saving streams, queries and adapters. Each change is checked against all the others."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet
from pydantic import BaseModel

from cep.ccl import CclError, Select, parse_program
from cep.expressions import path_text
from portal.accounts.roles import Principal
from portal.configuration.items import Source
from portal.configuration.plans import Reference
from portal.configuration.services import SERVICES, Origin, Service, admin_address
from portal.configuration.specs import SettingsError, exported, refusal, validated
from portal.core.errors import ParameterError
from portal.core.names import unused_name
from portal.streams import dataflow
from portal.streams.models import Adapter, Query, Stream
from portal.streams.queries import ccl_files
from portal.streams.schemas import MakeStream, SaveQuery
from portal.streams.specs import AdapterSpec, QuerySpec, StreamSpec

S = TypeVar("S", bound=BaseModel)
M = TypeVar("M", bound=Model)

_FROM_THE_PAGE = "from the Streams page"


class DataflowService(Service[S, M]):
    settle = staticmethod(dataflow.settle)


class Streams(DataflowService[StreamSpec, Stream]):
    spec, model, noun, section, suffix = StreamSpec, Stream, "stream", "streams", ".ccl"

    def rows(self) -> QuerySet[Stream]:
        return Stream.objects.filter(table_name="")

    def fill(self, row: Stream, spec: StreamSpec) -> None:
        super().fill(row, spec)
        row.derived = False

    def check(self, row: Stream, stored: Stream | None) -> None:
        if row.table_name:
            raise refusal(
                "name", f"{row} belongs to table {row.table_name}; change that, or use another name"
            )

    def users(self, rows: Sequence[Stream]) -> list[Reference]:
        queries = [
            Reference(f"query {query}", self.target_of(stream), href=admin_address(query))
            for query in Query.objects.all()
            for stream in rows
            if stream.name in {*query.reads, *query.writes}
        ]
        return [*super().users(rows), *queries]

    def read_file(self, source: Source) -> Iterable[tuple[Origin, StreamSpec]]:
        return _from_file(self, ccl_files.streams(source))

    def export(self) -> Iterable[dict[str, Any]]:
        written = {name for query in Query.objects.all() for name in query.writes}
        # A query brings back the streams that it writes, but nothing brings back one whose query is gone.
        return (exported(self.spec_of(row)) for row in self.rows().exclude(derived=True, name__in=written))


class Queries(DataflowService[QuerySpec, Query]):
    spec, model, noun, section, suffix = QuerySpec, Query, "query", "queries", ".ccl"

    def settle_section(self) -> None:
        """Adapters may use a stream that a query creates."""
        dataflow.settle(with_readers=False)

    def read_file(self, source: Source) -> Iterable[tuple[Origin, QuerySpec]]:
        return _from_file(self, ccl_files.queries(source))

    def export(self) -> Iterable[dict[str, Any]]:
        return (exported(self.spec_of(row)) for row in self.rows().order_by("pk"))


class Adapters(DataflowService[AdapterSpec, Adapter]):
    spec, model, noun, section = AdapterSpec, Adapter, "adapter", "adapters"

    def check(self, row: Adapter, stored: Adapter | None) -> None:
        if row.direction == Adapter.INPUT and not row.subject:
            raise refusal("subject", "this key is missing; add it")
        if row.direction == Adapter.OUTPUT and row.enabled and not row.bus.writable:
            raise refusal(
                "bus", f"bus {row.bus} is read-only; make it writable, or leave the adapter disabled"
            )


STREAMS, QUERIES, ADAPTERS = Streams(), Queries(), Adapters()
for service in (STREAMS, QUERIES, ADAPTERS):
    SERVICES.register(service)


def _from_file(
    service: Service[S, Any], found: Iterable[tuple[Origin, dict[str, Any]]]
) -> Iterable[tuple[Origin, S]]:
    """The settings that a .ccl file cannot give stay as they are."""
    for origin, values in found:
        stored = service.rows().filter(name=values["name"]).first()
        try:
            yield origin, validated(service.spec, (service.values(stored) if stored else {}) | values)
        except SettingsError as error:
            raise origin.error(error.part, str(error)) from None


@transaction.atomic
def make_stream(principal: Principal, request: MakeStream) -> None:
    """With an input adapter."""
    if not request.columns:
        raise ParameterError("columns", "a stream needs at least one column; include one")
    columns = [(column.name, column.type) for column in request.columns]
    stream = {"name": request.stream, "columns": columns, "time_column": request.time_column}
    adapter = {
        "name": unused_name(f"{request.stream[:56]}-in", Adapter.objects.values_list("name", flat=True)),
        "direction": Adapter.INPUT,
        "sources": {column.name: column.source for column in request.columns if column.source},
        **request.model_dump(include={"bus", "stream", "subject"}),
    }
    try:
        STREAMS.save(principal, validated(StreamSpec, stream), _FROM_THE_PAGE, is_new=True)
    except SettingsError as error:
        raise ParameterError("stream" if error.part == "name" else error.part or "", str(error)) from None
    ADAPTERS.save(principal, validated(AdapterSpec, adapter), _FROM_THE_PAGE)


def _with_target(text: str, into: str) -> tuple[str, int]:
    try:
        selects = [statement for statement in parse_program(text) if isinstance(statement, Select)]
    except CclError as error:
        raise ParameterError("ccl", str(error), error.start, error.end) from None
    if not selects or selects[-1].target:
        return text, 0
    if not into.strip():
        raise ParameterError("into", "name the stream that the results go into; it is created if need be")
    clause, at = f"INSERT INTO {path_text([into.strip()])}\n", selects[-1].start
    return text[:at] + clause + text[at:], len(clause)


def save_query(principal: Principal, request: SaveQuery) -> None:
    stored = Query.objects.filter(name=request.name).first()
    if stored and not request.replace:
        raise ParameterError(
            "name", f"a query named {request.name!r} exists; choose another name, or replace it"
        )
    ccl, shift = _with_target(request.ccl, request.into)
    values = (QUERIES.values(stored) if stored else {}) | {"name": request.name, "ccl": ccl}
    try:
        QUERIES.save(principal, validated(QuerySpec, values), _FROM_THE_PAGE)
    except SettingsError as error:
        # Places in the user's own text, before which the target was put.
        start, end = (None if at is None else max(at - shift, 0) for at in (error.start, error.end))
        raise ParameterError(error.part or "", str(error), start, end) from None
