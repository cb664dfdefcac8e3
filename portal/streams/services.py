"""Saving streams and adapters. Each change is checked against all the others."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet
from pydantic import BaseModel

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
from portal.streams.queries.services import FROM_THE_PAGE, QUERIES
from portal.streams.schemas import MakeStream
from portal.streams.specs import AdapterSpec, StreamSpec

S = TypeVar("S", bound=BaseModel)
M = TypeVar("M", bound=Model)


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
        return ccl_files.specs(self, ccl_files.streams(source))

    def export(self) -> Iterable[dict[str, Any]]:
        written = {name for query in Query.objects.all() for name in query.writes}
        # A query brings back the streams that it writes, but nothing brings back one whose query is gone.
        return (exported(self.spec_of(row)) for row in self.rows().exclude(derived=True, name__in=written))


class Adapters(DataflowService[AdapterSpec, Adapter]):
    spec, model, noun, section = AdapterSpec, Adapter, "adapter", "adapters"

    def check(self, row: Adapter, stored: Adapter | None) -> None:
        if row.direction == Adapter.INPUT and not row.subject:
            raise refusal("subject", "this key is missing; add it")
        if row.direction == Adapter.OUTPUT and row.enabled and not row.bus.writable:
            raise refusal(
                "bus", f"bus {row.bus} is read-only; make it writable, or leave the adapter disabled"
            )


STREAMS, ADAPTERS = Streams(), Adapters()
for service in (STREAMS, QUERIES, ADAPTERS):
    SERVICES.register(service)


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
        STREAMS.save(principal, validated(StreamSpec, stream), FROM_THE_PAGE, is_new=True)
    except SettingsError as error:
        raise ParameterError("stream" if error.part == "name" else error.part or "", str(error)) from None
    ADAPTERS.save(principal, validated(AdapterSpec, adapter), FROM_THE_PAGE)
