from collections.abc import Iterator

from portal.metrics.cube import Cube
from portal.metrics.feeds import feeds_of
from portal.metrics.follower import finish_outdated, run_follower
from portal.metrics.models import TRAFFIC_XML, Schema
from portal.metrics.store import OBSERVER_KINDS, CubeStore
from portal.metrics.traffic import traffic_revision
from portal.runtime.component import ComponentKind, Context, Wanted, register_kind
from portal.runtime.connections import in_thread
from portal.runtime.partitions import partition_index, partitioned
from portal.streams.models import revision_of


def cubes_of(row: Schema) -> list[Wanted]:
    measured = traffic_revision() if row.built_in == TRAFFIC_XML else None
    observed = [kind.revision(row) for kind in OBSERVER_KINDS]
    whole = Wanted("cube", row.name, revision_of(row.revision, measured, observed), row.enabled)
    return partitioned(whole, row.partitions)


def _wanted() -> Iterator[Wanted]:
    return (each for row in Schema.objects.select_related("stream") for each in cubes_of(row))


async def _run_cube(context: Context) -> None:
    row = await in_thread(Schema.objects.select_related("stream").filter(name=context.name).first)
    if row and partition_index(context):
        await run_follower(row, context)
    elif row:
        await finish_outdated(row, context.progress)
        store = await in_thread(CubeStore, row, context.fence.epoch)
        await Cube(row, store, await feeds_of(row), context).run()


register_kind(ComponentKind("cube", _wanted, _run_cube))
