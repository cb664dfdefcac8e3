"""A schema's component. It gathers what its logs have gained, and stores it in one transaction."""

import asyncio
import math
import time
from collections.abc import Sequence

from django.db import connection

from bus.limits import MIB
from bus.log import Entry, Gap
from bus.redis.waiters import REST_SECONDS, Waiter
from bus.times import SECOND_US, now_us
from cep.metrics.measures import custom
from portal.buses.logs import IN_FLIGHT_US
from portal.core.db.connections import in_thread
from portal.metrics.cubes.feeds import Feed
from portal.metrics.cubes.intakes import announce, commits_channel
from portal.metrics.cubes.pace import Pace
from portal.metrics.cubes.partition_store import PartitionStore, PendingFacts
from portal.metrics.cubes.store import CubeStore
from portal.metrics.models import Schema
from portal.runtime.component import Context, Progress
from portal.runtime.turns import BatchPacer, end_turn_if_due
from portal.streams.log.checkpoints import position_at
from portal.streams.log.gaps import report_gap
from portal.streams.log.tails import Hold, StreamTail, open_reader
from portal.streams.log.time_requests import TICK_SECONDS, request_time

PAUSE_SECONDS = 0.1
# Nobody needs traffic by the tenth of a second, and every transaction waits for the disk.
_BUILT_IN_PAUSE_SECONDS = 1
# With nothing to count, the passing time is stored at most and at least this often.
_IDLE_SECONDS, _LONGEST_IDLE_SECONDS = 1, 60
MOST_BYTES = 16 * MIB
_NODES_AT_ONCE = 10_000
_LEAST_FACTS_PER_NODE = 0.25
_CATCH_UP_US = 10 * SECOND_US
_PACER = BatchPacer(batches_per_second=10, longest_seconds=1)
_RULES_PACER = BatchPacer(batches_per_second=20, longest_seconds=0.3)


class Cube:
    def __init__(self, row: Schema, store: CubeStore, feeds: Sequence[Feed], context: Context) -> None:
        self._row = row
        self._store = store
        self._feeds = feeds
        self._progress, self._redis = context.progress, context.redis
        self._asked_at = 0.0
        self._tails: dict[str, StreamTail] = {}
        self._holds: dict[str, Hold] = {}
        # The stream's time, and what that was at the last of the gathered facts.
        self._source_us = self._facts_us = 0
        self._facts_per_node = _LEAST_FACTS_PER_NODE
        self._pace = Pace(len(store.levels))

    async def run(self) -> None:
        store, progress = self._store, self._progress
        await self._open_logs()
        progress.set_state("running")
        waiter, idle_from, passed_us = (
            Waiter(self._redis, (each.log.entries_channel for each in self._feeds)),
            0.0,
            0,
        )
        while True:
            began = time.monotonic()
            waiter.arm()
            intake, is_caught_up = await self._gather()
            is_busy = any([await each.prepare() for each in store.observers])
            has_news = intake.positions != store.checkpoint.positions or store.is_awaiting_followers
            if has_news or self._time_due_at(idle_from) <= time.monotonic():
                intake.passed_us, idle_from = passed_us, began
                await self._commit(intake)
            passed_us = 0
            if store.checkpoint.fills:
                await in_thread(store.fill)
            spent = time.monotonic() - began
            progress.count_processed(
                len(intake.facts) / self._row.partitions,
                lag_us=max(each.lag_us for each in self._tails.values()),
            )
            if is_caught_up and not (store.checkpoint.fills or is_busy):
                await asyncio.sleep(self._pause_seconds(began, spent, has_news=has_news))
                if not (has_news or intake.is_past):
                    await self._rest(waiter, idle_from)
                    passed_us = self._source_us or now_us()

    def _pause_seconds(self, began: float, spent: float, *, has_news: bool) -> float:
        """Larger batches cost less for each fact, and the worker has other components. But an alert must not wait."""
        is_judged, lingered = bool(self._store.observers), self._pace.lingered_seconds
        seconds = _BUILT_IN_PAUSE_SECONDS if self._row.built_in else PAUSE_SECONDS
        if has_news and not self._row.built_in:
            seconds = max(seconds, (_RULES_PACER if is_judged else _PACER).next_turn(began) - began)
        return seconds - spent if is_judged else max(seconds, (spent - lingered) / 2) - lingered

    def _time_due_at(self, stored_at: float) -> float:
        """When to store the passing time: once a slot ends, or a rule has something to decide."""
        store, reached = self._store, self._store.checkpoint.time
        if not (store.observers if self._row.built_in else reached.watermark_us):
            return math.inf
        ends = [each.grid.end(reached.watermark_us) for each in store.levels if each.grid]
        left_us = min([math.inf, *ends, *(each.due_us for each in store.observers)]) - reached.watermark_us
        # The cube's time keeps pace with its source's, which is never ahead of the clock.
        seconds = (reached.source_us + left_us + IN_FLIGHT_US - now_us()) / SECOND_US
        return min(
            max(time.monotonic() + seconds, stored_at + _IDLE_SECONDS), stored_at + _LONGEST_IDLE_SECONDS
        )

    async def _rest(self, waiter: Waiter, stored_at: float) -> None:
        due_at, is_judged = self._time_due_at(stored_at), bool(self._store.observers)
        until = min(due_at, self._asked_at + _IDLE_SECONDS if is_judged else time.monotonic() + REST_SECONDS)
        await waiter.wait(until - time.monotonic())
        for tail in self._tails.values():
            tail.note_rest()
        if time.monotonic() >= until:
            self._asked_at = time.monotonic()
            for feed in self._feeds:
                if feed.gives_time and (is_judged or until == due_at):
                    await request_time(feed.log)
                    await waiter.wait(TICK_SECONDS)

    async def _open_logs(self) -> None:
        row = self._row
        for feed in self._feeds:
            position, hold = self._store.checkpoint.positions.get(feed.name), Hold(feed.log, row.holder_name)
            if feed.gives_time and row.stream:
                position, hold = await open_reader(row, row.holder_name, row.stream, position, row.started_us)
            position = position or await position_at(feed.log, 0)
            self._tails[feed.name] = StreamTail(feed.log, position, *filter(None, [row.stream]))
            self._holds |= {feed.name: hold} if feed.waits else {}
        await in_thread(self._store.begin, {name: tail.position for name, tail in self._tails.items()})
        await self._hold()

    async def _hold(self) -> None:
        for name, hold in self._holds.items():
            await hold.move(self._store.needs_from(name))

    async def _gather(self) -> tuple[PendingFacts, bool]:
        intake, behind, active, self._facts_us = PendingFacts(), 0, 0, 0
        self._pace.begin()
        for feed in self._feeds:
            tail, size_bytes, wait_ms = self._tails[feed.name], 0, None
            # The rules must have seen all of the past, in every partition, before they see a live fact.
            only_past = tail.is_in_past and self._store.needs_from(feed.name) != tail.position
            most_facts = self._most_facts(tail)
            while items := await tail.read(
                wait_ms, only_past=only_past, most_entries=1 if most_facts else None
            ):
                for item in items:
                    size_bytes += await self._take(feed, item, intake)
                only_past = tail.is_in_past
                if size_bytes > min(MOST_BYTES, tail.log.budget_bytes // 4):
                    break
                if tail.is_caught_up and not (wait_ms := self._linger_ms(feed, intake)):
                    break
                if most_facts and len(intake.facts) >= most_facts:
                    intake.is_part = True
                    break
            is_behind = not (tail.is_caught_up or (only_past and not items))
            behind, active = behind + is_behind, active + bool(size_bytes)
            intake.positions[feed.name], intake.is_past = tail.position, intake.is_past or tail.is_in_past
        # In the past, the clock cannot stand in for a stream that has yet to say its time.
        if (not behind or active == 1) and (self._source_us or not intake.is_past):
            intake.source_us = self._source_us or now_us()
            intake.idle_us = self._source_us - self._facts_us if intake.is_past and self._facts_us else 0
        return intake, not behind

    def _linger_ms(self, feed: Feed, intake: PendingFacts) -> int | None:
        """Only in its last log, since every partition must take the logs in one order. An alert must not wait."""
        if feed is not self._feeds[-1] or self._store.observers or self._row.built_in:
            return None
        return None if self._tails[feed.name].is_in_past else self._pace.wait_ms(len(intake.facts))

    def _most_facts(self, tail: StreamTail) -> float | None:
        """A burst of keys is counted in parts, since other rules wait for SQLite's one lock."""
        is_paced = self._store.observers and connection.vendor == "sqlite" and not tail.is_in_past
        # One that is far behind catches up first.
        is_paced = is_paced and not self._row.built_in and tail.lag_us < _CATCH_UP_US
        return _NODES_AT_ONCE * self._facts_per_node if is_paced else None

    async def _take(self, feed: Feed, item: Entry | Gap, intake: PendingFacts) -> int:
        if isinstance(item, Gap):
            report_gap(item, feed.label, self._progress)
            return 0
        count = len(intake.facts)
        feed.take(item, intake)
        if feed.gives_time:
            self._source_us = item.batch.watermark_us
            self._facts_us = self._source_us if len(intake.facts) > count else self._facts_us
        await end_turn_if_due()
        return len(item.batch.data)

    async def _commit(self, intake: PendingFacts) -> None:
        before = self._store.checkpoint.set_aside
        if self._row.partitions > 1 and intake.facts:
            await announce(self._row, *await in_thread(self._store.deal, intake))
        reason = await in_thread(self._store.commit, intake)
        self._pace.note_commit(self._store.nodes_written * self._row.partitions)
        self._facts_per_node = max(
            len(intake.facts) / (self._store.nodes_written or 1), _LEAST_FACTS_PER_NODE
        )
        report_left_out(self._store, self._store.checkpoint.set_aside - before, reason, self._progress)
        await self._hold()
        if self._row.partitions > 1:
            await self._redis.publish(commits_channel(self._row), "")


def report_left_out(store: PartitionStore, set_aside: int, reason: str | None, progress: Progress) -> None:
    if reason:
        progress.count_dropped(set_aside, reason)
    for failure, count in custom.failures.copy().items():
        if any(failure.startswith(f"{each.function} ") for each in store.schema.measurements.values()):
            custom.failures.pop(failure, None)
            progress.count_dropped(count, f"left out of a measurement, as {failure}")
