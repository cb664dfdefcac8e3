from collections.abc import Iterator

from portal.metrics.cube import Cube
from portal.metrics.feeds import feeds_of
from portal.metrics.models import Schema
from portal.metrics.store import OBSERVER_KINDS, CubeStore
from portal.metrics.traffic import TRAFFIC_XML, traffic_revision
from portal.runtime.component import ComponentKind, Context, Wanted, register_kind
from portal.runtime.connections import in_thread
from portal.streams.models import revision_of


def cube_of(row: Schema) -> Wanted:
    measured = traffic_revision() if row.built_in == TRAFFIC_XML else None
    observed = [kind.revision(row) for kind in OBSERVER_KINDS]
    return Wanted("cube", row.name, revision_of(row.revision, measured, observed), row.enabled)


def _wanted() -> Iterator[Wanted]:
    return map(cube_of, Schema.objects.select_related("stream"))


async def _run_cube(context: Context) -> None:
    if row := await in_thread(Schema.objects.select_related("stream").filter(name=context.name).first):
        store = await in_thread(CubeStore, row, context.fence.epoch)
        await Cube(row, store, await feeds_of(row), context).run()


register_kind(ComponentKind("cube", _wanted, _run_cube))
