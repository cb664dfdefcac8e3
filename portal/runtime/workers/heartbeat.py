"""Renews a worker's leases from a thread of its own, so that a busy event loop does not lose them."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bus.log import Fence
from bus.redis.client import REDIS_FAILURES
from portal.core.db.connections import blocking_redis
from portal.runtime import leases
from portal.runtime.component import Progress, Report

# An event loop that has been stuck this long should let other workers have its components.
_STUCK_SECONDS = 30


class Heartbeat:
    def __init__(self, record: leases.WorkerRecord, on_lost: Callable[[Fence], None]) -> None:
        self._record = record
        self._on_lost = on_lost
        self._held: dict[Fence, Progress] = {}
        # A release must not be overtaken by a renewal that was already under way.
        self._writing = threading.Lock()
        self._due = threading.Event()
        self._stopping = False
        self._loop_seen = time.monotonic()
        self._cpu_sample = (time.monotonic(), time.process_time())
        self._thread = threading.Thread(target=self._run, name="heartbeat", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._due.set()
        self._thread.join(2)
        with suppress(*REDIS_FAILURES):
            blocking_redis().hdel(leases.WORKERS_KEY, self._record.name)

    def beat_now(self) -> None:
        self._due.set()

    def loop_is_alive(self) -> None:
        self._loop_seen = time.monotonic()

    def hold(self, fence: Fence, progress: Progress) -> None:
        self._held[fence] = progress
        self.beat_now()

    @contextmanager
    def holding(self, fence: Fence) -> Iterator[None]:
        self.hold(fence, Progress(Report(state="running"), self.beat_now))
        try:
            yield
        finally:
            self.release(fence)

    def release(self, fence: Fence) -> None:
        """Blocks on Redis. If Redis is away, the lease simply runs out."""
        with self._writing, suppress(*REDIS_FAILURES):
            report = self._held.pop(fence).report
            report.state = "starting"
            leases.renew(blocking_redis(), {fence: report}, lease_ms=0)

    def _run(self) -> None:
        while not self._stopping:
            self._due.clear()
            if time.monotonic() - self._loop_seen < _STUCK_SECONDS:
                with self._writing, suppress(*REDIS_FAILURES):
                    self._beat()
            self._due.wait(leases.RENEW_SECONDS)

    def _beat(self) -> None:
        now = time.monotonic()
        then, cpu_then = self._cpu_sample
        if now - then >= 1:
            self._cpu_sample = (now, time.process_time())
            self._record.cpu_percent = round(100 * (self._cpu_sample[1] - cpu_then) / (now - then), 1)
        reports = {fence: progress.sample(now) for fence, progress in self._held.copy().items()}
        for fence in leases.renew(blocking_redis(), reports):
            self._on_lost(fence)
        leases.announce_worker(blocking_redis(), self._record)
