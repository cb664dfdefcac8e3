"""A worker's event loop: it compares what should run with what does, and takes its share."""

import asyncio
import logging
import os
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress

from django.db import DatabaseError

from bus.log import Fence
from bus.redis.client import REDIS_FAILURES
from bus.times import now_us
from portal.core.db.connections import blocking_redis, in_thread, shared_redis
from portal.core.db.notices import CONFIGURATION_KEY
from portal.core.installation import host_name
from portal.runtime import leases
from portal.runtime.component import Context, DesiredComponent, Progress, component_kinds, desired_components
from portal.runtime.purges import purge_overdue
from portal.runtime.workers.heartbeat import Heartbeat
from portal.runtime.workers.lifecycle import RunningComponent
from portal.runtime.workers.placement import Holders, Placement

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
# In case a notice of a change was lost.
_RELOAD_SECONDS = 5
# A lease that its rightful worker leaves this long is anyone's.
_UNCLAIMED_SECONDS = 1
_WAIT_FOR_PEERS_SECONDS = 15
_REBALANCE_SECONDS = 30
# Within the ten seconds that Docker allows.
_HANDOVER_SECONDS = 6
_DEAR = 2


def _cost_of_moving(component: RunningComponent) -> int:
    wanted, is_leader = component.wanted, component.context.progress.report.role == "leader"
    if (is_leader and not wanted.prefers) or not component_kinds()[wanted.kind].moves_freely:
        return _DEAR
    return int(bool(wanted.group))


class Supervisor:
    def __init__(self, seat: str, expected_workers: int = 1, zone: str = "") -> None:
        self.name = f"{seat}-{secrets.token_hex(2)}"
        self._expected_workers = expected_workers
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._record = record = leases.WorkerRecord(
            self.name, seat, os.getpid(), host_name(), now_us(), zone=zone
        )
        self._heartbeat = Heartbeat(record, self._on_lease_lost)
        self._running: dict[str, RunningComponent] = {}
        self._wanted: dict[str, DesiredComponent] = {}
        self._loaded_version: object = None
        self._reload_at = 0.0
        self._free_since: dict[str, float] = {}
        self._known_seats: set[str] = set()
        self._started = time.monotonic()
        self._claim_from = 0.0
        self._rebalance_until = 0.0

    def run(self) -> None:
        """Blocks until `stop` is called from another thread."""
        self._heartbeat.start()
        try:
            self._loop.run_until_complete(self._supervise())
        finally:
            self._heartbeat.stop()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)

    async def _supervise(self) -> None:
        failing = False
        while not self._stopping.is_set():
            self._heartbeat.loop_is_alive()
            try:
                await self._tick()
                failing = False
            except REDIS_FAILURES as error:
                if not failing:
                    logger.warning("%s is waiting for Redis: %s", self.name, error)
                failing = True
                # The other workers could not renew either, and get a lease's time to do so.
                self._claim_from = time.monotonic() + leases.LEASE_MS / 1000
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), _TICK_SECONDS)
        await self._hand_over()

    async def _hand_over(self) -> None:
        """Ends once the others run what they can of this worker's, so that the next one may be stopped."""
        handed, self._record.is_leaving = list(self._running), True
        with suppress(*REDIS_FAILURES):
            await asyncio.to_thread(leases.announce_worker, blocking_redis(), self._record)
        await asyncio.gather(*map(self._give_up, handed))
        with suppress(TimeoutError, *REDIS_FAILURES):
            async with asyncio.timeout(_HANDOVER_SECONDS):
                while await self._any_on_its_way(handed):  # noqa: ASYNC110
                    await asyncio.sleep(_TICK_SECONDS / 2)

    async def _any_on_its_way(self, component_ids: Iterable[str]) -> bool:
        cluster = await leases.read_cluster(shared_redis(), self._wanted)
        holders = {component_id: lease.holder for component_id, lease in cluster.leases.items()}
        placement = Placement(self._wanted, holders, cluster.workers)
        return any(
            cluster.leases[key].report.state == "starting" if holders[key] else placement.has_room_for(key)
            for key in component_ids
            if key in holders
        )

    async def _tick(self) -> None:
        await self._load_wanted()
        for component_id, component in list(self._running.items()):
            wanted = self._wanted.get(component_id)
            if wanted is None or component.has_ended:
                await self._give_up(component_id)
            elif wanted != component.wanted:
                await component.change(wanted)
        cluster = await leases.read_cluster(shared_redis(), self._wanted)
        if cluster.departed:
            await shared_redis().hdel(leases.WORKERS_KEY, *cluster.departed)
        holders = {component_id: lease.holder for component_id, lease in cluster.leases.items()}
        placement = Placement(self._wanted, holders, cluster.workers | {self.name: self._record})
        await self._claim_share(holders, placement, cluster)
        await self._rebalance(placement, cluster)

    async def _load_wanted(self) -> None:
        version = await shared_redis().get(CONFIGURATION_KEY)
        if version == self._loaded_version and time.monotonic() < self._reload_at:
            return
        self._reload_at = time.monotonic() + _RELOAD_SECONDS
        self._loaded_version = version
        try:
            found = await in_thread(desired_components)
            # After that reading, so that none of them starts on what a predecessor of its name has left.
            await in_thread(purge_overdue)
            self._wanted = {wanted.id: wanted for wanted in found if wanted.enabled}
        except DatabaseError as error:
            logger.warning("%s keeps its last configuration, as the database failed: %s", self.name, error)

    async def _claim_share(self, holders: Holders, placement: Placement, cluster: leases.Cluster) -> None:
        now = time.monotonic()
        # Workers that start together wait for each other, so that nothing has to move afterwards.
        if len(cluster.workers) >= self._expected_workers or now > self._started + _WAIT_FOR_PEERS_SECONDS:
            self._expected_workers = 0
        if self._expected_workers or now < self._claim_from:
            return
        self._free_since = {
            key: self._free_since.get(key, now) for key, holder in holders.items() if not holder
        }
        share = placement.share_of_free(self.name) if self._free_since else []
        for component_id, since in self._free_since.items():
            wanted = self._wanted[component_id]
            is_left = now - since > _UNCLAIMED_SECONDS and placement.may_run(self.name, component_id)
            groups = {each.wanted.group for each in self._running.values()} - {""}
            if (
                (component_id in share or is_left)
                and component_id not in self._running
                and wanted.group not in groups
            ):
                await self._claim(wanted)

    async def _claim(self, wanted: DesiredComponent) -> None:
        if claim := await leases.claim(shared_redis(), wanted.id, self.name):
            progress = Progress(claim.report, self._heartbeat.beat_now)
            context = Context(wanted.name, shared_redis(), claim.fence, progress, claim.last_ran_us)
            context.worker, context.holding = self.name, self._heartbeat.holding
            self._running[wanted.id] = RunningComponent(wanted, context)
            self._heartbeat.hold(claim.fence, progress)

    async def _rebalance(self, placement: Placement, cluster: leases.Cluster) -> None:
        """Moving a bridge costs a short outage: it is worth it for an added worker, not for a restarted one."""
        seats = {record.seat for record in cluster.workers.values()}
        if self._running and not seats <= self._known_seats:
            self._rebalance_until = time.monotonic() + _REBALANCE_SECONDS
        self._known_seats |= seats
        # A replica has to load its copy again, so it moves only while the others of its group have theirs.
        busy_groups = {
            self._wanted[key].group
            for key, lease in cluster.leases.items()
            if lease.holder and lease.report.state != "running"
        } - {""}
        costs = {
            key: _cost_of_moving(each)
            for key, each in self._running.items()
            if each.wanted.group not in busy_groups
        }
        most = _DEAR if time.monotonic() < self._rebalance_until else _DEAR - 1
        movable = sorted((key for key in costs if costs[key] <= most), key=costs.__getitem__)
        if component_id := placement.one_to_give_up(self.name, movable):
            await self._give_up(component_id)

    async def _give_up(self, component_id: str) -> None:
        component = self._running.pop(component_id)
        await component.stop()
        await asyncio.to_thread(self._heartbeat.release, component.context.fence)

    def _on_lease_lost(self, fence: Fence) -> None:
        def abandon() -> None:
            for component in self._running.values():
                if component.context.fence == fence:
                    component.abandon()

        self._loop.call_soon_threadsafe(abandon)
