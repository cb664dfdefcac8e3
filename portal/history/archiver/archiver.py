"""The archiver: follows a bus's log, and stores a file when enough has come or enough time has passed."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NoReturn, TypeVar

from bus.backoff import Backoff
from bus.errors import BusboardError
from bus.limits import MIB
from bus.log import Entry, FencedError, Position
from bus.redis.client import REDIS_FAILURES
from bus.redis.waiters import REST_SECONDS, Waiter
from bus.uninterrupted import uninterrupted
from portal.buses.logs import bus_log
from portal.buses.models import Bus
from portal.core.db.connections import in_thread
from portal.core.errors import UnavailableError
from portal.history.archiver.archive import Archive, open_history
from portal.history.archiver.follower import Follower
from portal.history.reply_routes import load_routes, store_routes
from portal.runtime.component import Context
from portal.runtime.turns import BatchPacer

logger = logging.getLogger(__name__)

T = TypeVar("T")

FILE_SECONDS = 30
# While somebody waits for the files, and after a loss.
_HASTY_SECONDS = 0.5
# The bridge appends 50 times a second, and reading each would cost more than storing it.
_GATHER_SECONDS = 0.1
_PACER = BatchPacer(batches_per_second=10, longest_seconds=0.5)
_COMPRESS_BYTES = 4 * MIB
_MISSED = "they left the bus's log before they were stored"

# Not those for SQL, which a storage that hangs would use up.
_threads = ThreadPoolExecutor(4, "archive")


async def _aside(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, work)


async def run_archiver(bus: Bus, context: Context) -> NoReturn:
    extent = await bus_log(bus.name).extent()
    archive = await in_thread(lambda: Archive(bus, open_history(bus, extent)))
    archive.routes = await load_routes(context.redis, bus.name)
    await Archiver(bus, archive, context).run()


class Archiver:
    def __init__(self, bus: Bus, archive: Archive, context: Context) -> None:
        self._archive, self._context, self._progress = archive, context, context.progress
        self._bus_name, self._log = bus.name, bus_log(bus.name)
        self._waiter = Waiter(self._log.redis, [self._log.entries_channel])
        self._is_quiet = True
        self._follower = Follower(self._log, context.fence, archive.committed)
        # Of what is not stored yet: since when it has been held, its size in the log, and what is not compressed.
        self._held_since: float | None = None
        self._held_bytes = self._raw_bytes = self._counted_missed = 0

    async def run(self) -> NoReturn:
        await self._spare()
        self._progress.set_state("running")
        try:
            while True:
                await self._step()
        except (asyncio.CancelledError, FencedError, *REDIS_FAILURES):
            await uninterrupted(self._leave())
            raise

    async def _step(self) -> None:
        follower = self._follower
        if self._is_quiet:
            self._waiter.arm()
        entries = await follower.read(None)
        self._is_quiet = not entries
        self._take(entries)
        if self._raw_bytes >= _COMPRESS_BYTES:
            self._raw_bytes = 0
            await _aside(self._archive.compress)
        if self._is_due:
            await self._store_when_possible()
        elif entries and not follower.is_behind:
            now = time.monotonic()
            await asyncio.sleep(max(_GATHER_SECONDS, _PACER.next_turn(now) - now))
        elif not follower.is_behind:
            await self._rest()

    async def _rest(self) -> None:
        """What it holds falls due without news from the log, and sooner once somebody waits for the files."""
        until = time.monotonic() + REST_SECONDS
        while not self._is_due and (left := until - time.monotonic()) > 0:
            if await self._waiter.wait(left if self._held_since is None else _HASTY_SECONDS):
                break
        self._follower.note_rest()

    def _take(self, entries: list[Entry]) -> None:
        follower = self._follower
        if entries:
            self._archive.offer(entries, follower.checkpoint)
            size_bytes = sum(len(each.batch.data) for each in entries)
            self._held_bytes, self._raw_bytes = self._held_bytes + size_bytes, self._raw_bytes + size_bytes
            self._held_since = self._held_since or time.monotonic()
            self._progress.count_processed(sum(each.batch.size for each in entries), lag_us=follower.lag_us)
        if missed := follower.missed - self._counted_missed:
            self._progress.count_dropped(missed, _MISSED)
            self._counted_missed += missed

    @property
    def _is_due(self) -> bool:
        if self._held_since is None:
            return False
        is_hasty = self._context.requests or not self._follower.is_settled
        is_late = time.monotonic() >= self._held_since + (_HASTY_SECONDS if is_hasty else FILE_SECONDS)
        return is_late or self._archive.is_full or self._held_bytes >= self._log.budget_bytes // 4

    async def _store_when_possible(self) -> None:
        """Meanwhile the rest waits in the log."""
        backoff = Backoff(0.25, 5)
        while True:
            try:
                await uninterrupted(self._store())
            except UnavailableError as error:
                self._progress.keep_state("degraded", f"history is paused: {error}")
                await asyncio.sleep(backoff.next_seconds())
                self._take(await self._follower.watch())
            else:
                self._progress.keep_state("running")
                return await self._spare()

    async def _store(self) -> None:
        saved = await _aside(self._archive.save)
        with suppress(*REDIS_FAILURES):  # without them, more is masked
            await store_routes(self._log.redis, self._bus_name, self._archive.routes)
        await in_thread(self._archive.commit, saved)
        self._held_since, self._held_bytes, self._raw_bytes = None, 0, 0

    async def _spare(self) -> None:
        with suppress(*REDIS_FAILURES):  # a Redis that is full can still be read
            await self._log.spare(
                Position.parse(self._archive.committed.position).sequence, self._context.fence
            )

    async def _leave(self) -> None:
        """What it holds may be gone from the log when its successor comes."""
        try:
            if self._context.is_retired:
                await self._log.spare_nothing()
            elif self._held_since is not None:
                await self._store()
        except (BusboardError, *REDIS_FAILURES) as error:
            logger.info("The archiver left what it held in the log: %s", error)
