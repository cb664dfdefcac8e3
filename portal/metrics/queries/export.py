"""Nodes as CSV, written while they are read."""

from collections.abc import AsyncIterator
from itertools import islice
from typing import Any

from django.http import StreamingHttpResponse

from bus.text.spreadsheets import BYTE_ORDER_MARK, csv_lines
from cep.metrics.plan import json_values
from portal.accounts.roles import Principal
from portal.core.db.connections import in_thread
from portal.core.http.downloads import streamed_download
from portal.lineage.access import has_masks
from portal.metrics.access import open_hierarchy, read_hierarchy
from portal.metrics.queries.nodes import NodeQuery, Place
from portal.metrics.schemas import NodeScope

_NODES_AT_ONCE = 2000


def _some(query: NodeQuery, after: Place | None, has_gaps: bool) -> tuple[list[list[Any]], Place | None]:
    scanned, level = list(islice(query.scan(after), _NODES_AT_ONCE)), query.level
    rows = [
        list(json_values(level.dimension_values(found.key, found.slot_us) | found.values).values())
        + ["; ".join(f"{name} from {time}" for name, time in found.partial.items())] * has_gaps
        for _, found in scanned
        if found
    ]
    return rows, scanned[-1][0] if len(scanned) == _NODES_AT_ONCE else None


async def nodes_csv(principal: Principal, scope: NodeScope) -> StreamingHttpResponse:
    query = await in_thread(lambda: NodeQuery(open_hierarchy(principal, scope.hierarchy), scope))
    level, has_gaps = query.level, query.has_gaps

    def some(after: Place | None) -> tuple[list[list[Any]], Place | None]:
        if not has_masks(principal):
            return _some(query, after, has_gaps)
        return read_hierarchy(
            principal, scope.hierarchy, lambda opened: _some(NodeQuery(opened, scope), after, has_gaps)
        )

    async def lines() -> AsyncIterator[bytes]:
        yield BYTE_ORDER_MARK + csv_lines(
            [[*(each.name for each in level.dimensions), *level.measurements, *["(partial)"] * has_gaps]]
        )
        after: Place | None = None
        while True:
            rows, after = await in_thread(some, after)
            yield csv_lines(rows)
            if after is None:
                return

    name = f"{level.hierarchy.definition.name}-{level.name}.csv"
    return streamed_download(name, "text/csv; charset=utf-8", lines())
