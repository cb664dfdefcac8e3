"""What should run, joined with what does. Importing this loads no Django."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from bus.times import format_time
from portal.runtime import leases
from portal.runtime.component import DesiredComponent, revision_of
from portal.runtime.schemas import ComponentState, ComponentStatus, Status, WorkerStatus
from portal.runtime.workers.placement import Placement

_ACTIVE = ("running", "degraded")
# Most are the same from one look to the next.
_shared_status = lru_cache(maxsize=4096)(ComponentStatus)


def _state(wanted: DesiredComponent, lease: leases.Lease) -> ComponentState:
    if not wanted.enabled:
        return "disabled"
    if lease.holder is None:
        return "waiting"
    report = lease.report
    is_behind = wanted.live_settings is not None and report.applied != revision_of(wanted.live_settings)
    # A report about earlier settings says nothing about these.
    if report.revision != wanted.revision or (is_behind and report.state in _ACTIVE):
        return "starting"
    return report.state


def rate_of(wanted: DesiredComponent, lease: leases.Lease) -> float:
    return lease.report.rate if _state(wanted, lease) in _ACTIVE else 0


def component_status(
    wanted: DesiredComponent, lease: leases.Lease, hint: str | None = None
) -> ComponentStatus:
    """`hint` stands in the place of its last error."""
    report, state = lease.report, _state(wanted, lease)
    active = state in _ACTIVE
    return _shared_status(
        name=wanted.name,
        kind=wanted.kind,
        state=state,
        worker=lease.holder,
        role=report.role or None if lease.holder and wanted.enabled else None,
        part=wanted.part,
        rate=report.rate if active else 0,
        lag_ms=report.lag_ms if active else 0,
        dropped=report.dropped,
        last_error=hint or report.last_error,
        last_error_time=format_time(report.last_error_us) if report.last_error else None,
    )


def status_in(cluster: leases.Cluster, components: Sequence[DesiredComponent]) -> Status:
    held = Counter(lease.holder for lease in cluster.leases.values())
    workers = [
        WorkerStatus(
            name=name,
            pid=record.pid,
            host=record.host,
            zone=record.zone,
            started=format_time(record.started_us),
            components=held[name],
            cpu_percent=record.cpu_percent,
        )
        for name, record in sorted(cluster.workers.items())
    ]
    return Status(workers=workers, components=_statuses(components, cluster))


def _statuses(components: Sequence[DesiredComponent], cluster: leases.Cluster) -> list[ComponentStatus]:
    """A replica for which there is no worker is left out, and the others of its group say so."""
    by_id = {each.id: each for each in components}
    holders = {key: lease.holder for key, lease in cluster.leases.items()}
    if homeless := {key for key, each in by_id.items() if each.enabled and not holders[key]}:
        placement = Placement(by_id, holders, cluster.workers)
        homeless = {key for key in homeless if not placement.has_room_for(key)}
    short = {by_id[key].group for key in homeless if cluster.workers} - {""}
    statuses = []
    for key, wanted in by_id.items():
        lease, hint = cluster.leases[key], None
        if wanted.group in short:
            if key in homeless:
                continue
            hint = lease.report.last_error or "short of replicas: each needs a worker of its own"
        elif key in homeless and holders.get(wanted.stands_by_for):
            hint = "a standby needs a second worker; start one with `busboard worker`"
        elif key in homeless and wanted.pin:
            hint = f"no worker has the data folder with its ledger, which was last used on {wanted.pin.host}"
        statuses.append(component_status(wanted, lease, hint))
    return statuses
