"""Creating streams, adapters and queries from the pages, each in one step."""

import re
from collections.abc import Iterable, Mapping

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model

from cep.adapters import propose_columns
from cep.ccl import CclError, Select, parse_program
from cep.columns import Column
from cep.expressions import path_text
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.buses.access import find_bus
from portal.core.db.connections import in_thread
from portal.core.errors import ParameterError
from portal.streams.adapters.samples import recent_messages
from portal.streams.dataflow import DataflowError, settle
from portal.streams.models import Adapter, Query, Stream
from portal.streams.schemas import MakeStream, Proposal, ProposedColumn, SaveQuery
from portal.traffic.access import BusReader

_SAMPLED_MESSAGES = 200


def _unused(name: str, taken: Iterable[str]) -> str:
    names = set(taken)
    return next(
        each for each in (name, *(f"{name}{n}" for n in range(2, len(names) + 3))) if each not in names
    )


async def propose(reader: BusReader, subject: str, stream_names: Iterable[str]) -> Proposal:
    messages = await recent_messages(reader, subject, _SAMPLED_MESSAGES)
    columns = await in_thread(propose_columns, messages, reader.decoder)
    words = re.findall(r"[A-Za-z][A-Za-z0-9]*", subject)[-2:]
    name = "".join(word[0].upper() + word[1:] for word in words)[:50] or "Messages"
    return Proposal(
        stream=_unused(name, stream_names),
        columns=[ProposedColumn(**column._asdict()) for column in columns],
        sampled=len(messages),
    )


def _save(principal: Principal, row: Model, part: str) -> None:
    action, target = "change" if row.pk else "create", f"{row._meta.verbose_name} {row}"
    try:
        row.full_clean()
    except ValidationError as error:
        raise ParameterError(part, error.messages[0]) from None
    row.save()
    audit(principal, action, target, "from the Streams page")


def _settle(target: str, parts: Mapping[str, str], shift: int = 0) -> None:
    """`parts` names the request's part for each setting. `shift` is how much was put before the user's text."""
    try:
        settle()
    except DataflowError as error:
        problem = next((each for each in error.problems if each.target == target), None)
        if problem is None:
            raise ParameterError(parts.get(error.problems[0].setting, ""), str(error)) from None
        start, end = (None if at is None else max(at - shift, 0) for at in (problem.start, problem.end))
        raise ParameterError(parts.get(problem.setting, problem.setting), problem.text, start, end) from None


@transaction.atomic
def make_stream(principal: Principal, request: MakeStream) -> None:
    principal.require(Role.ADMIN)
    stream = Stream(
        name=request.stream,
        time_column=request.time_column,
        time="column" if request.time_column else "adapter",
    )
    stream.schema = [Column(column.name, column.type) for column in request.columns]
    if not stream.columns:
        raise ParameterError("columns", "a stream needs at least one column; include one")
    _save(principal, stream, "stream")
    adapter = Adapter(
        name=_unused(f"{stream.name[:56]}-in", Adapter.objects.values_list("name", flat=True)),
        bus=find_bus(request.bus),
        stream=stream,
        subject=request.subject,
        sources={column.name: column.source for column in request.columns if column.source},
    )
    _save(principal, adapter, "subject")
    _settle(f"stream {stream}", {name: name for name in ("columns", "subject", "time_column")})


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


@transaction.atomic
def save_query(principal: Principal, request: SaveQuery) -> None:
    principal.require(Role.ADMIN)
    query = Query.objects.filter(name=request.name).first() or Query(name=request.name)
    if query.pk and not request.replace:
        raise ParameterError(
            "name", f"a query named {request.name!r} exists; choose another name, or replace it"
        )
    query.ccl, shift = _with_target(request.ccl, request.into)
    _save(principal, query, "name" if query.ccl.strip() else "ccl")
    _settle(f"query {query}", {"ccl": "ccl"}, shift)
