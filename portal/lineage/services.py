"""Writing origins down. Each is stored before the first value that takes its way."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence

from django.db import transaction
from django.db.models import QuerySet

from cep.columns import Row, Schema
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.core.db.connections import in_thread
from portal.core.db.sql import chunks
from portal.core.registry import Registry
from portal.lineage.edges import Edge, Form, Holder, unknown_origins
from portal.lineage.models import Origin

POSTED = "it was written through the API"

# Each gives the edges of its definitions as they are now.
EDGE_SOURCES = Registry[Callable[[], Iterable[Edge]]]()


def digest_of(edge: Edge) -> str:
    meaning = [(each.key, "") if isinstance(each, Holder) else each for each in edge]
    return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()[:32]


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "?")


def record(edges: Iterable[Edge]) -> None:
    new = {digest_of(edge): edge for edge in map(Edge.by_ids, edges)}
    for some in chunks(list(new)):
        for digest in Origin.objects.filter(digest__in=some).order_by().values_list("digest", flat=True):
            del new[digest]
    origins = [
        Origin(
            digest=digest,
            holder=edge.holder.key,
            column=edge.column,
            source=edge.source.key,
            path=[_storable(part) if isinstance(part, str) else part for part in edge.path],
            subject=_storable(edge.subject),
            form=edge.form,
            doubt=edge.doubt,
            holder_label=edge.holder.label,
            source_label=edge.source.label,
        )
        for digest, edge in new.items()
    ]
    Origin.objects.bulk_create(origins, ignore_conflicts=True)


def record_definitions() -> None:
    """Call it in the transaction that changed one."""
    record(edge for edges in EDGE_SOURCES for edge in edges())


# An unknown origin is never forgotten, so this process need not ask SQL for it again.
_posted: set[Edge] = set()


async def record_posted(holder: Holder, schema: Schema, rows: Sequence[Row]) -> None:
    """Before the rows are written."""
    edges = [
        edge._replace(form=Form.of(column.type))
        for index, column in enumerate(schema)
        for edge in unknown_origins(holder, [column.name], POSTED)
        if edge._replace(form=Form.of(column.type)) not in _posted
        and any(row[index] is not None for row in rows)
    ]
    if edges:
        await in_thread(record, edges)
        _posted.update(edges)


@transaction.atomic
def set_trust(principal: Principal, origins: QuerySet[Origin], is_trusted: bool) -> int:
    """Only a doubt can be trusted. Returns how many have changed."""
    principal.require(Role.ADMIN)
    changed = list(origins.exclude(doubt="").exclude(is_trusted=is_trusted))
    for origin in changed:
        origin.is_trusted = is_trusted
        origin.save()
        audit(principal, "trust" if is_trusted else "distrust", f"column origin {origin}", origin.doubt)
    return len(changed)
