from collections.abc import AsyncGenerator

from portal.accounts.roles import Principal
from portal.core.db.connections import in_thread
from portal.metrics import overview
from portal.metrics.access import open_schemas
from portal.metrics.queries.nodes import follow_nodes
from portal.metrics.queries.view import read_view
from portal.metrics.schemas import NodeList, NodeParams, SchemaList, View, ViewParams
from portal.sockets.topics import NoParams, every_second, on_change, topic

# A frame must stay under daphne's limit.
_FRAME_NODES = 200


@topic("metric_schemas", NoParams, SchemaList, shared=True, admits_restricted=True)
def metric_schemas(principal: Principal, params: NoParams) -> AsyncGenerator[SchemaList]:
    async def read() -> SchemaList:
        rows = await in_thread(open_schemas, principal)
        return SchemaList(items=await overview.schema_infos(principal, list(rows.values())), next=None)

    return every_second(read)


@topic("metrics", ViewParams, View, shared=True, admits_restricted=True)
def metrics(principal: Principal, params: ViewParams) -> AsyncGenerator[View]:
    return on_change(lambda: in_thread(read_view, principal, params))


@topic("metric_nodes", NodeParams, NodeList, admits_restricted=True)
def metric_nodes(principal: Principal, params: NodeParams) -> AsyncGenerator[NodeList]:
    return follow_nodes(principal, params.model_copy(update={"limit": min(params.limit, _FRAME_NODES)}))
