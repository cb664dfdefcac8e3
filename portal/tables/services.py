from collections.abc import Sequence

from django.db.models import QuerySet

from cep.ccl.errors import unknown
from portal.accounts.roles import Principal
from portal.configuration.plans import Reference
from portal.configuration.services import SERVICES
from portal.configuration.specs import refusal, validated
from portal.core.http.parameters import pick
from portal.streams.models import Stream
from portal.streams.services import STREAMS, DataflowService
from portal.tables.checks import check_table
from portal.tables.models import Table, all_tables
from portal.tables.schemas import MakeTable
from portal.tables.specs import TableSpec


class Tables(DataflowService[TableSpec, Table]):
    spec, model, noun, section = TableSpec, Table, "table", "tables"
    before = "queries"  # which read and fill tables

    def check(self, row: Table, stored: Table | None) -> None:
        check_table(row, stored)

    def rows(self) -> QuerySet[Table]:
        return all_tables()

    def users(self, rows: Sequence[Table]) -> list[Reference]:
        own = set(map(self.target_of, rows))
        streams = [stream for table in rows for stream in (table.writes, table.deltas)]
        return [*super().users(rows), *(each for each in STREAMS.users(streams) if each.user not in own)]


TABLES = Tables()
SERVICES.register(TABLES)


def make_table(principal: Principal, request: MakeTable) -> None:
    """From a stream, with its columns."""
    types = dict(pick("stream", request.stream, {each.name: each for each in Stream.objects.all()}).columns)
    for name in set(request.columns or ()) - types.keys():
        raise refusal("columns", unknown("column", name, types))
    columns = [(name, types[name]) for name in request.columns or types]
    values = request.model_dump(exclude={"stream"}) | {"columns": columns, "from": request.stream}
    TABLES.save(principal, validated(TableSpec, values), "from the Tables page", is_new=True)
