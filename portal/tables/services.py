from django.core.exceptions import ValidationError
from django.db import transaction

from cep.ccl.errors import unknown
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.core.errors import ParameterError
from portal.core.http.parameters import pick
from portal.streams.dataflow import DataflowError, settle
from portal.streams.models import Stream
from portal.tables.checks import check_table
from portal.tables.models import Table
from portal.tables.schemas import MakeTable


@transaction.atomic
def make_table(principal: Principal, request: MakeTable) -> None:
    principal.require(Role.ADMIN)
    stream = pick("stream", request.stream, {each.name: each for each in Stream.objects.all()})
    types = dict(stream.columns)
    for name in set(request.columns or ()) - types.keys():
        raise ParameterError("columns", unknown("column", name, types))
    table = Table(
        **request.model_dump(include={"name", "key", "delete_when", "replicas", "partitions"}),
        columns=[[name, types[name]] for name in request.columns or types],
        source_name=stream.name,
    )
    try:
        check_table(table)
        table.full_clean()
        table.save()
        settle()
    except ValidationError as error:
        part, messages = next(iter(error.message_dict.items()))
        raise ParameterError(part, messages[0]) from None
    except DataflowError as error:
        raise ParameterError(error.problems[0].setting, error.problems[0].text) from None
    audit(principal, "create", f"table {table}", "from the Tables page")
