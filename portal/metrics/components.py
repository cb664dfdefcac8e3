from collections.abc import Iterator

from portal.buses.components import TRAFFIC_METRIC, TrafficMetric
from portal.core.db.connections import in_thread
from portal.metrics.cubes.cube import Cube
from portal.metrics.cubes.feeds import feeds_of
from portal.metrics.cubes.follower import finish_outdated, run_follower
from portal.metrics.cubes.store import CUBE_OBSERVERS, CubeStore
from portal.metrics.cubes.traffic import counted_of, meterings, traffic_revision
from portal.metrics.models import TRAFFIC_XML, Schema
from portal.runtime.component import COMPONENT_KINDS, ComponentKind, Context, DesiredComponent
from portal.runtime.partitions import partition_index, partitioned
from portal.runtime.restarts import follows_outage, kept_current
from portal.streams.models import Adapter


def cubes_of(row: Schema) -> list[DesiredComponent]:
    measured = traffic_revision() if row.built_in == TRAFFIC_XML else None
    observed = [kind.revision(row) for kind in CUBE_OBSERVERS]
    settings = row.revision, measured, observed
    return partitioned("cube", row.name, settings, row.partitions, enabled=row.enabled)


def _wanted() -> Iterator[DesiredComponent]:
    inputs = Adapter.objects.filter(direction=Adapter.INPUT, enabled=True).order_by("-name")
    feeders = {stream_id: f"adapter:{name}" for stream_id, name in inputs.values_list("stream", "name")}
    for row in Schema.objects.select_related("stream"):
        feeder = feeders.get(row.stream_id or 0, "")
        yield from (each._replace(busy_with=feeder) for each in cubes_of(row))


async def _run_cube(context: Context) -> None:
    after_outage = follows_outage(context)
    row = await in_thread(Schema.objects.select_related("stream").filter(name=context.name).first)
    if row and partition_index(context):
        await run_follower(row, context)
    elif row:
        await finish_outdated(row, context.progress)
        store = await in_thread(CubeStore, row, context.fence.epoch, after_outage)
        await Cube(row, store, await feeds_of(row), context).run()


TRAFFIC_METRIC.register(TrafficMetric(meterings, counted_of))
COMPONENT_KINDS.register(ComponentKind("cube", _wanted, kept_current(_run_cube)))
