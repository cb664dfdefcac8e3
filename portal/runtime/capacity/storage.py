"""How much room is left in Redis and on the disks, and what to do when it runs out. It blocks."""

import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bus.limits import MIB
from bus.log.spill.budget import used_bytes
from bus.redis.client import KEY_PREFIX, REDIS_FAILURES
from bus.text.sizes import size_text
from portal.core.db.connections import blocking_redis
from portal.core.reserve import Space
from portal.runtime.capacity.disks import Disk, local_disks
from portal.runtime.capacity.memory import read_memory
from portal.runtime.capacity.presence import live_processes
from portal.runtime.capacity.schemas import Store, StoreState

# Set while `up` has told its Redis to stop saving.
UNSAVED_KEY = f"{KEY_PREFIX}unsaved"

# A write that does not fit is refused whole, so nothing ever fills to the last byte.
_FULL_WITHIN_BYTES = 8 * MIB
_LOW_MEMORY_SHARE = 0.9
_REFUSAL_SECONDS = 3
_WAITING = "New messages wait in the workers, and are dropped and counted when those are full too."


@dataclass
class _Refusals:
    """Redis counts the commands that it refused for lack of memory."""

    count: float = math.inf
    looked_at: float = -math.inf
    rose_at: float = -math.inf

    def are_recent(self, count: int) -> bool:
        now = time.monotonic()
        if count > self.count and now - self.looked_at < 2 * _REFUSAL_SECONDS:
            self.rose_at = now
        self.count, self.looked_at = count, now
        return now - self.rose_at < _REFUSAL_SECONDS


_refusals = _Refusals()


def refused_commands(info: Mapping[str, Any]) -> int:
    return int(info.get("errorstat_OOM", {}).get("count", 0))


def memory_store(info: Mapping[str, Any], *, is_refusing: bool = False, writers_wait: bool = False) -> Store:
    """`info` is Redis's answer to INFO."""
    used, limit = used_bytes(info), info.get("maxmemory") or None
    state: StoreState = "ok"
    if limit and (is_refusing or limit - used < min(_FULL_WITHIN_BYTES, limit // 50)):
        state, problem = "full", f"Redis is out of memory, at its limit of {size_text(limit)}. {_WAITING}"
    elif limit and used > limit * _LOW_MEMORY_SHARE:
        state, problem = "low", f"Redis has used over {_LOW_MEMORY_SHARE:.0%} of its {size_text(limit)}."
    store = Store(kind="memory", name="Redis", state=state, used_bytes=used, limit_bytes=limit)
    if state != "ok":
        store.problem = problem
        store.advice = (
            "Raise its maxmemory, or delete a bus or a stream; neither needs a restart. "
            "`busboard doctor` says what it holds, and BUSBOARD_MEMORY_BYTES sets the limit for good."
        )
    elif writers_wait:
        store.state = "low"
        store.problem = (
            f"The logs are past the memory budget, and do not reach the disk fast enough. {_WAITING}"
        )
        store.advice = "See that a worker runs and that the disk has room, or raise BUSBOARD_MEMORY_BYTES."
    return store


def disk_store(disk: Disk) -> Store:
    name, used = f"{disk.path} on {disk.host}", disk.size_bytes - disk.free_bytes
    store = Store(kind="disk", name=name, state="ok", used_bytes=used, limit_bytes=disk.size_bytes)
    space = Space(disk.size_bytes, used, disk.free_bytes)
    if space.is_below(space.reserve_bytes):
        store.state, store.problem = "full", f"The disk of {name} is full, so history and recordings wait."
        if space.is_below(space.critical_bytes):
            store.problem = f"The disk of {name} is full, so history, recordings, metrics and flows wait."
    elif space.is_below(space.low_bytes):
        store.state, store.problem = (
            "low",
            f"The disk of {name} has under {size_text(space.low_bytes)} left.",
        )
    if store.problem:
        store.advice = "Free some space, delete a recording or enlarge the disk; Busboard needs no restart."
    return store


def _redis_disk(info: Mapping[str, Any]) -> Iterable[Store]:
    """Of a Redis on another machine, only its failures are known."""
    if not info.get("aof_enabled") and blocking_redis().exists(UNSAVED_KEY):
        yield Store(
            kind="disk",
            name="Redis's own disk",
            state="full",
            used_bytes=0,
            limit_bytes=None,
            problem="Redis has no room to save, and goes on in memory alone. A restart now loses what is new.",
            advice=f"Free {size_text(info['used_memory'])} more on the data folder's disk.",
        )
    elif "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        yield Store(
            kind="disk",
            name="Redis's own disk",
            state="full",
            used_bytes=0,
            limit_bytes=None,
            problem="Redis cannot write to its disk, and may refuse all that is new.",
            advice="Free some space on Redis's machine, and see its log.",
        )


def read_stores() -> list[Store]:
    """Without Redis, which a full disk may have stopped, this machine's disks are still told."""
    stores, disks = [], local_disks()
    with suppress(*REDIS_FAILURES, ValueError):  # ValueError: there is no Redis URL
        disks += [disk for process in live_processes(blocking_redis()) for disk in process.disks]
        info: Any = blocking_redis().info()
        is_refusing = _refusals.are_recent(refused_commands(info))
        stores = [
            memory_store(info, is_refusing=is_refusing, writers_wait=read_memory().writers_wait),
            *_redis_disk(info),
        ]
    distinct = {(disk.host, disk.path): disk for disk in reversed(disks)}
    return [*stores, *(disk_store(distinct[key]) for key in sorted(distinct))]
