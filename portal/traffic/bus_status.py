"""A bus's settings, its bridge's state and its log's extent, in one record."""

from bus.times import format_time
from portal.recordings.models import Recording, Segment
from portal.runtime.connections import in_thread
from portal.runtime.schemas import ComponentState, ComponentStatus
from portal.runtime.status import status_of
from portal.traffic.access import BusReader
from portal.traffic.components import bridge_of
from portal.traffic.models import Bus
from portal.traffic.schemas import BusState, BusStatus, LogExtent

BUS_STATES: dict[ComponentState, BusState] = {
    "disabled": "disabled",
    "waiting": "connecting",
    "starting": "connecting",
    "running": "connected",
    "degraded": "degraded",
    "retrying": "disconnected",
    "failed": "disconnected",
}


async def bus_statuses(readers: list[BusReader]) -> list[BusStatus]:
    bridges = (await status_of([bridge_of(reader.bus) for reader in readers])).components
    return [await _status(reader, bridge) for reader, bridge in zip(readers, bridges, strict=True)]


def _rolling_since(bus: Bus) -> str | None:
    segments = Segment.objects.filter(
        recording__purpose=Recording.ROLLING, recording__bus=bus, earliest_us__gt=0
    )
    oldest = segments.order_by("end").first()
    return format_time(oldest.earliest_us) if oldest else None


async def _status(reader: BusReader, bridge: ComponentStatus) -> BusStatus:
    bus, extent = reader.bus, await reader.log.extent()
    return BusStatus(
        **bridge.model_dump(include={"dropped", "rate", "lag_ms", "worker", "last_error", "last_error_time"}),
        name=bus.name,
        kind=bus.kind,
        description=bus.description,
        state=BUS_STATES[bridge.state],
        writable=bus.writable,
        subjects=bus.subjects,
        everything=bus.syntax.everything,
        rolling_since=await in_thread(_rolling_since, bus) if bus.is_rolling else None,
        received=extent.end - 1,
        log=LogExtent(
            messages=extent.end - extent.first,
            bytes=extent.size_bytes,
            budget_bytes=reader.log.budget_bytes,
            oldest=format_time(extent.oldest_us) if extent.end > extent.first else None,
        ),
    )
