from portal.certified.adapters import CertifiedInput, CertifiedOutput
from portal.runtime.component import ComponentKind, Context, register_kind
from portal.runtime.connections import in_thread
from portal.runtime.partitions import wait_for_other_revisions
from portal.streams.clock import Clock
from portal.streams.input_adapter import InputAdapter
from portal.streams.models import Adapter
from portal.streams.output_adapter import run_output_adapter
from portal.streams.plumbing import Plumbing
from portal.streams.running_query import run_query
from portal.traffic.components import SUBJECT_REQUESTS


async def _run_stream(context: Context) -> None:
    plumbing = await in_thread(Plumbing)
    if stream := plumbing.streams.get(context.name):
        await (await in_thread(Clock, stream, plumbing, context)).run()


async def _run_adapter(context: Context) -> None:
    adapter = await in_thread(Adapter.objects.select_related("bus", "stream").filter(name=context.name).first)
    if adapter and adapter.certified and adapter.direction == Adapter.INPUT:
        await (await in_thread(CertifiedInput, adapter, context)).run()
    elif adapter and adapter.certified:
        await CertifiedOutput(adapter, context).run()
    elif adapter and adapter.direction == Adapter.INPUT:
        await (await in_thread(InputAdapter, adapter, context)).run()
    elif adapter:
        await run_output_adapter(adapter, context)


async def _run_query(context: Context) -> None:
    plumbing = await in_thread(Plumbing)
    if query := plumbing.queries.get(context.name):
        await wait_for_other_revisions(plumbing.partitions_of(query), context)
        await run_query(query, plumbing, context)


register_kind(ComponentKind("stream", lambda: Plumbing().wanted_streams(), _run_stream))
register_kind(ComponentKind("adapter", lambda: Plumbing().wanted_adapters(), _run_adapter))
register_kind(ComponentKind("query", lambda: Plumbing().wanted_queries(), _run_query))
SUBJECT_REQUESTS.append(
    lambda: Adapter.objects.filter(enabled=True, direction=Adapter.INPUT, certified={}).values_list(
        "bus__name", "subject"
    )
)
