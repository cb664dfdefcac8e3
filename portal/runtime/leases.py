"""Who runs what, as Redis records it. All times here are Redis's own, so workers' clocks need not agree."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import redis
from redis.asyncio import Redis

from bus.log import Fence
from bus.redis.client import KEY_PREFIX, lua
from portal.runtime.component import Report

LEASE_MS = 3000
RENEW_SECONDS = 0.5
TRANSIT_MS = 5000
WORKERS_KEY = f"{KEY_PREFIX}workers"

_CLAIM = lua("portal.runtime", "claim")
_RENEW = lua("portal.runtime", "renew")
_STORE_RECORD = lua("portal.runtime", "store_record")


class WorkerRecord(msgspec.Struct):
    name: str
    # The same for a worker and the one that replaces it after a crash.
    seat: str
    pid: int
    host: str
    started_us: int
    cpu_percent: float = 0.0
    expires_ms: int = 0
    version: int = 1
    zone: str = ""
    # It was told to stop, and takes nothing on.
    is_leaving: bool = False
    # The id of its ledgers' folder.
    storage: str = ""


class Lease(NamedTuple):
    holder: str | None
    report: Report


class Cluster(NamedTuple):
    workers: dict[str, WorkerRecord]
    departed: list[str]
    leases: dict[str, Lease]
    # Those that were released to a successor, which runs already and is about to claim them.
    in_transit: frozenset[str] = frozenset()


class Claim(NamedTuple):
    fence: Fence
    last_ran_us: int
    report: Report


def lease_key(component_id: str) -> str:
    return f"{KEY_PREFIX}lease:{component_id}"


def component_id_of(fence: Fence) -> str:
    return fence.key.removeprefix(lease_key(""))


def _milliseconds(redis_time: Sequence[int]) -> int:
    return redis_time[0] * 1000 + redis_time[1] // 1000


def _report(stored: bytes | None) -> Report:
    return msgspec.json.decode(stored, type=Report) if stored else Report()


async def read_cluster(client: Redis, component_ids: Iterable[str]) -> Cluster:
    ids = list(component_ids)
    # Not a transaction, which a Redis that is out of memory would refuse.
    async with client.pipeline(transaction=False) as pipeline:
        pipeline.time()
        pipeline.hvals(WORKERS_KEY)
        for component_id in ids:
            pipeline.hmget(lease_key(component_id), ["worker", "expires", "report"])
        time, stored_workers, *stored_leases = await pipeline.execute()
    now_ms = _milliseconds(time)
    records = [msgspec.json.decode(stored, type=WorkerRecord) for stored in stored_workers]
    leases = {
        component_id: Lease(worker.decode() if int(expires or 0) > now_ms else None, _report(report))
        for component_id, (worker, expires, report) in zip(ids, stored_leases, strict=True)
    }
    return Cluster(
        workers={record.name: record for record in records if record.expires_ms > now_ms},
        departed=[record.name for record in records if record.expires_ms <= now_ms],
        leases=leases,
        in_transit=frozenset(
            key
            for (key, lease), (_, expires, _) in zip(leases.items(), stored_leases, strict=True)
            if lease.report.successor and 0 <= now_ms - int(expires or 0) < TRANSIT_MS
        ),
    )


def running_among(client: redis.Redis, component_ids: Sequence[str]) -> set[str]:
    with client.pipeline(transaction=False) as pipeline:
        pipeline.time()
        for component_id in component_ids:
            pipeline.hmget(lease_key(component_id), ["expires", "report"])
        time, *stored = pipeline.execute()
    return {
        component_id
        for component_id, (expires, report) in zip(component_ids, stored, strict=True)
        if int(expires or 0) > _milliseconds(time) and _report(report).state in ("running", "degraded")
    }


async def claim(client: Redis, component_id: str, worker: str) -> Claim | None:
    key = lease_key(component_id)
    taken = await client.register_script(_CLAIM)([key], [worker, LEASE_MS])
    return Claim(Fence(key, taken[0]), taken[1] * 1000, _report(taken[2])) if taken else None


def renew(client: redis.Redis, reports: dict[Fence, Report], lease_ms: int = LEASE_MS) -> set[Fence]:
    """Returns the leases that have passed to someone else."""
    arguments = [
        part for fence, report in reports.items() for part in (fence.epoch, msgspec.json.encode(report))
    ]
    lost: Any = client.register_script(_RENEW)([fence.key for fence in reports], [lease_ms, *arguments])
    return {fence for fence in reports if fence.key.encode() in lost}


def announce_worker(client: redis.Redis, record: WorkerRecord) -> None:
    time: Any = client.time()
    record.expires_ms = _milliseconds(time) + LEASE_MS
    store_record(client, WORKERS_KEY, record.name, msgspec.json.encode(record))


def store_record(client: redis.Redis, key: str, name: str, record: bytes) -> None:
    client.register_script(_STORE_RECORD)([key], [name, record])
