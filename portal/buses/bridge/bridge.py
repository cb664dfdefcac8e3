"""The bridge: subscribes to a bus, and appends what arrives to the bus's log."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence, Set
from contextlib import aclosing, suppress
from functools import partial
from typing import NoReturn, TypeVar

from bus.backoff import Backoff
from bus.errors import BusboardError
from bus.log import FencedError, LogWriter
from bus.log.messages import Mark, PackedBatch, mark_batch, message_batches, messages_of, packed_batches
from bus.message import Message
from bus.redis.client import REDIS_FAILURES
from bus.times import SECOND_US, now_us
from bus.transports.base import Delivery, Followed, Outage
from bus.transports.listener import Disconnected, Event, LastHeard, Subscribed
from bus.uninterrupted import uninterrupted
from portal.buses.births import StoredBirths
from portal.buses.bridge.daemons import DaemonsWriter
from portal.buses.bridge.handover.notes import Channel
from portal.buses.bridge.handover.predecessor import Predecessor
from portal.buses.bridge.handover.shadow import logs_of
from portal.buses.bridge.handover.standby import Standby
from portal.buses.bridge.handover.successor import Inheritance, take_over
from portal.buses.bridge.intake import Intake, merged, writer_name
from portal.buses.bridge.outages import DISCONNECTED, NO_BRIDGE, outage_end, outage_start
from portal.buses.bridge.retained import RetainedStore, as_checkpoint, session_in
from portal.buses.bridge.statistics import StatisticsWriter
from portal.buses.bridge.traffic.counter import Counted, TrafficCounter
from portal.buses.bridge.traffic.meter import Metering
from portal.buses.bridge.watch_journal import Watched, watched_by
from portal.buses.bridge.watch_record import WatchRecord, WatchRecordWriter
from portal.buses.logs import bus_log, deliveries_log
from portal.buses.models import Bus
from portal.core.logs import current_component
from portal.core.together import accompanied
from portal.runtime.component import Context, DesiredComponent, ReportedState
from portal.runtime.leases import component_id_of
from portal.runtime.turns import BatchPacer

T = TypeVar("T")

# A message after a lull is written at once; those that follow gather for at least this long.
_BATCH_SECONDS = 0.02
_PACER = BatchPacer(batches_per_second=150, longest_seconds=0.2)
# Redis serves nobody else while it runs one append.
_BATCHES_PER_APPEND = 16
_STANDBY_SECONDS = 0.5
_HEARD_SECONDS = 0.25
# What a broker turns out not to have kept so soon after an interruption was lost during it.
_RESUMING_US = 60 * SECOND_US
# Until the connection has said what it follows.
_NOT_FOLLOWED = Followed({}, [], [])


async def run_bridge(
    bus: Bus,
    context: Context,
    partitions: Sequence[DesiredComponent],
    on_watched: Callable[[Watched], None] = lambda watched: None,
    counted: Counted | None = None,
    recount: Callable[[], Awaitable[Counted | None]] | None = None,
) -> None:
    """Returns once it has been asked to leave, and has handed over. `recount` is for a standby that takes over."""
    intake, counted = Intake(bus, context), counted or Counted(Metering(bus.metrics_depth))

    async def run() -> None:
        async with aclosing(intake.events):
            if bus.follow_clients:
                await intake.claims.is_listening.wait()
            inheritance, recounted = None, None
            if context.is_standby:
                inheritance = await Standby(intake, context, partitions).run()
                current_component.set(component_id_of(context.fence))
                recounted = await recount() if recount else None
            inheritance = inheritance or await take_over(intake, context, partitions)
            await Bridge(intake, context, on_watched, recounted or counted).run(inheritance)

    try:
        await (accompanied(run(), intake.claims.run()) if bus.bus_kind.can_follow else run())
    finally:
        # Under an exact id, the broker's session may be the stored one, or by now a later bridge's.
        if context.is_retired or context.leaving.is_set() or not (intake.session.is_stored or bus.exact_id):
            await intake.session.remove(intake.session.state())


def _only(copies: Delivery, subjects: Set[str]) -> Delivery:
    messages = [each for each in copies.messages if each.subject in subjects]
    return Delivery(
        messages, {}, [], retained={each.subject: copies.retained[each.subject] for each in messages}
    )


class Bridge:
    def __init__(
        self, intake: Intake, context: Context, on_watched: Callable[[Watched], None], counted: Counted
    ) -> None:
        self._intake, self._context, self._progress = intake, context, context.progress
        self._transport, self._claims, self._writer_name = intake.transport, intake.claims, intake.writer_name
        bus = self._bus = intake.bus
        self._session = intake.session
        log = self._log = bus_log(bus.name)
        self._writer = LogWriter(log, self._writer_name, context.fence)
        self._retained = RetainedStore(bus.name, context.redis, context.fence)
        self._births = StoredBirths(bus.name, context.redis, is_writer=True, hears_all=bus.partitions == 1)
        self._statistics = StatisticsWriter(bus.name, bus.syntax, log, context.fence)
        self._traffic = TrafficCounter(bus, log, self._writer_name, context, counted)
        self._daemons = DaemonsWriter(bus, context.redis, context.fence)
        self._followed, self._on_watched = _NOT_FOLLOWED, on_watched
        # None while it is not subscribed.
        self._in_force: Sequence[str] | None = None
        self._watch_record = WatchRecordWriter(bus.name, context.redis, context.fence, self._watched)
        self._consumer_traffic = LogWriter(deliveries_log(bus.name), self._writer_name, context.fence)
        # The status record carries these to the next bridge, however this one ends.
        details = self._progress.report.details
        self._heard_us: int = details.get("heard_us", context.last_ran_us)
        self._is_disconnected: bool = details.get("is_disconnected", False)
        self._handed_over_us: int = details.get("handed_over_us", 0)
        self._report_heard(self._heard_us)
        # Only while it is subscribed.
        self._last_heard: LastHeard | None = None
        # Whether it goes on from known positions, and the last time in which it did not hear.
        self._can_resume, self._away_us = False, (0, 0)
        self._is_writing = False
        self._state: tuple[ReportedState, str] = ("starting", "")
        # What to do while the connection is paused, one at a time. It gives whether the bridge is to end.
        self._interludes, self._pausing = asyncio.Queue[Callable[[], Awaitable[bool]]](), asyncio.Lock()

    async def run(self, inheritance: Inheritance | None) -> None:
        """The statistics have one writer, so the first of several partitions reads them all back from the log."""
        is_first = self._intake.index == 0
        counting = [self._statistics.follow()] if self._bus.partitions > 1 and is_first else []
        kind = self._bus.bus_kind
        following = [self._watch_record.run()] if (kind.can_follow or kind.has_scope) and is_first else []
        try:
            await accompanied(
                self._bridge(inheritance),
                self._keep_reporting_heard(),
                self._await_successors(),
                self._traffic.run(),
                *counting,
                *following,
                *([self._await_standbys()] if self._bus.standby else []),
            )
        finally:
            await uninterrupted(self._store_traffic())

    async def _store_traffic(self) -> None:
        """There may be no next bridge to count the rest."""
        with suppress(FencedError, *REDIS_FAILURES):
            await self._traffic.finish()

    async def _bridge(self, inheritance: Inheritance | None) -> None:
        events, retained = self._intake.events, {}
        checkpoint = await self._log.checkpoint(self._writer_name)
        await self._traffic.recover()
        if self._intake.index == 0:
            await self._traffic.recover_all_but(list(map(writer_name, range(self._bus.partitions))))
        if last_values := self._bus.bus_kind.last_values:
            retained = await self._retained.recover(checkpoint)
            newer = inheritance.delivery.retained if inheritance else {}
            last_values.seen_by(self._transport).load({**retained, **newer})
        if stored := session_in(checkpoint):
            await self._session.inherit(stored, is_connected=inheritance is not None)
            if not self._session.state():
                await self._append([], as_checkpoint({}))
        if cursor := self._intake.cursor:
            end, records = await self._log.records()
            cursor.load(records, self._intake.subscriptions.owns)
            self._can_resume = bool(records) or not self._intake.subscriptions.patterns
            self._writer.generation = end.generation or (await self._writer.append([])).generation
        async with self._daemons:
            # Messages gather in the connection while the statistics load, which keeps an outage short.
            event: Inheritance | Event = inheritance if inheritance is not None else await anext(events)
            if self._bus.partitions == 1:
                await self._statistics.recover()
            while True:
                if isinstance(event, Inheritance):
                    await self._inherit(event, retained)
                elif isinstance(event, Subscribed):
                    await self._on_subscribed(event)
                elif isinstance(event, Disconnected):
                    await self._on_disconnected(event)
                elif isinstance(event, Delivery):
                    await self._take(event)
                elif await self._interlude():
                    return
                event = await anext(events)

    async def _take(self, delivery: Delivery) -> None:
        began, self._is_writing = time.monotonic(), True
        heard_us = self._last_heard.read(now_us()) if self._last_heard else self._heard_us
        await self._on_delivery(self._intake.kept_of(delivery))
        self._report_heard(min(heard_us, delivery.messages[-1].time_us) if delivery.messages else heard_us)
        next_at = 0 if delivery.has_more else max(began + _BATCH_SECONDS, _PACER.next_turn(began))
        await asyncio.sleep(next_at - time.monotonic())
        self._is_writing = False

    async def _inherit(self, inheritance: Inheritance, logged: Mapping[str, bytes]) -> None:
        state, copies, delivery, since_us, heard_us, doubt = inheritance
        self._heard_us, self._is_writing = max(self._heard_us, heard_us), True
        if isinstance(state, Disconnected):
            await self._on_disconnected(state)
        else:
            await self._begin(since_us, doubt)
            await self._on_subscribed(state)
        await self._on_delivery(merged([_only(copies, copies.retained.keys() - logged.keys()), delivery]))
        self._is_writing = False

    async def _await_successors(self) -> NoReturn:
        """The bridge goes on logging meanwhile."""
        while True:
            await self._context.leaving.wait()
            async with Channel(self._context.redis, self._bus.name) as channel:
                predecessor = Predecessor(self._intake, self._context, channel)
                await predecessor.find_successors()
                if self._context.leaving.is_set():
                    await self._pause_for(partial(self._leave, predecessor))

    async def _await_standbys(self) -> NoReturn:
        while True:
            with suppress(*REDIS_FAILURES):
                async with Channel(self._context.redis, component_id_of(self._context.fence)) as channel:
                    predecessor = Predecessor(self._intake, self._context, channel)
                    await predecessor.find_standby()
                    if self._context.can_hand_over and not self._context.leaving.is_set():
                        await self._pause_for(partial(self._rehearse, predecessor))
            await asyncio.sleep(_STANDBY_SECONDS)

    async def _pause_for(self, interlude: Callable[[], Awaitable[bool]]) -> None:
        async with self._pausing:
            self._intake.pause.set()
            self._interludes.put_nowait(interlude)
            await self._interludes.join()

    async def _interlude(self) -> bool:
        interlude, self._is_writing = await self._interludes.get(), True
        if await interlude():
            return True
        self._is_writing = False
        self._interludes.task_done()
        return False

    async def _rehearse(self, predecessor: Predecessor) -> bool:
        await predecessor.rehearse(self._on_delivery, logs_of(self._intake))
        return False

    async def _leave(self, predecessor: Predecessor) -> bool:
        """False if it is to stay after all."""

        async def write(delivery: Delivery) -> int:
            await self._on_delivery(delivery)
            return await self._log.last_number(self._writer_name)

        if has_handed_over := await predecessor.hand_over(write):
            self._handed_over_us = now_us()
            self._report_heard(self._heard_us)
        return has_handed_over or (self._context.leaving.is_set() and not predecessor.may_try_again)

    async def _keep_reporting_heard(self) -> NoReturn:
        """What is heard during a write counts only once it is in the log too, since a crash would lose it."""
        while True:
            # On the same beat for all bridges, so that the loop wakes once for them.
            await asyncio.sleep(_HEARD_SECONDS - time.monotonic() % _HEARD_SECONDS)
            if self._last_heard and (heard_us := self._last_heard.read(now_us())) and not self._is_writing:
                self._report_heard(heard_us)

    def _report_heard(self, heard_us: int) -> None:
        self._heard_us = max(self._heard_us, heard_us)
        self._progress.report.details = {
            "heard_us": self._heard_us,
            "is_disconnected": self._is_disconnected,
            "handed_over_us": self._handed_over_us,
        }

    def _set_state(self, state: ReportedState, error: str) -> None:
        self._state = (state, error)
        self._progress.set_state(state, error)

    def _watched(self) -> WatchRecord:
        denied, followed = self._transport.denied, self._followed
        claimed = [pattern for pattern in self._claims.patterns if pattern not in denied]
        return WatchRecord(
            followed=followed.patterns,
            claimed=claimed,
            withheld=followed.withheld,
            skipped=dict(followed.skipped),
            skipped_count=followed.skipped_count,
            scope=followed.scope,
        )

    def _report_coverage(self) -> None:
        denied = self._transport.denied
        denials = [denied[pattern] for pattern in self._intake.subscriptions.patterns if pattern in denied]
        problems = [*denials, *self._followed.problems, *filter(None, [self._claims.problem])]
        state: ReportedState = "degraded" if problems else "running"
        if (state, reasons := "; ".join(problems)) != self._state:
            self._set_state(state, reasons)
        self._watch_record.changed.set()
        is_told = self._bus.follow_clients or self._bus.bus_kind.has_scope
        if self._in_force is not None and not (is_told and self._followed is _NOT_FOLLOWED):
            self._on_watched(watched_by(self._intake, self._in_force, self._followed))

    async def _begin(self, since_us: int, doubt: int | None = None, *, is_fresh: bool = False) -> None:
        """From this time on it has all. `doubt` is that of a handover."""
        live, remedy = None, ""
        if self._can_resume:
            self._away_us = self._heard_us, since_us
        elif self._heard_us and doubt != 0:
            if (recovery := self._bus.bus_kind.recovery) and is_fresh:
                outage = Outage(self._heard_us, since_us, self._logged_since)
                missed, live = await recovery.fetch(self._transport, self._bus.connection_options(), outage)
                if missed := self._intake.kept_of(Delivery(missed, {}, [])).messages:
                    remedy = f"{recovery.title} has given {len(missed):,} of its messages"
                    await self._on_delivery(Delivery(missed, {}, []))
            if self._session.is_resumed:
                remedy = "The broker has kept what it could in the bus's session"
            cause = DISCONNECTED if self._is_disconnected else NO_BRIDGE
            if doubt:
                cause = (
                    f"Busboard reconnected amid equal messages, and up to {doubt:,} of them were not counted"
                )
            await self._mark(outage_end(cause, self._heard_us, since_us, self._context.part, remedy))
        elif not self._heard_us:
            # It begins the log's generation, whose time says from when on a quiet bus has been heard.
            await self._append([])
        if live is not None:
            await self._on_delivery(self._intake.kept_of(live))
        self._last_heard, self._is_disconnected = LastHeard(self._transport, since_us), False
        self._can_resume = self._intake.cursor is not None
        self._report_heard(since_us)
        # A successor with the same client id would throw this bridge out.
        self._context.can_hand_over = self._bus.bus_kind.handover is not None and not self._bus.exact_id

    async def _logged_since(self, time_us: int) -> AsyncIterator[list[Message]]:
        extent = await self._log.extent()
        if extent.first > 1 and extent.oldest_us > time_us:
            raise BusboardError("the log does not reach back so far")
        async for entry in self._log.forward(await self._log.start_of_time(time_us), extent.end):
            yield [each for each in messages_of(entry) if each.time_us >= time_us]

    async def _on_subscribed(self, event: Subscribed) -> None:
        if state := self._session.state():
            await self._append([], as_checkpoint({}, state))
            self._session.is_stored = True
        if self._intake.cursor and (beginnings := self._intake.cursor.take_beginnings()):
            await self._append([], records=beginnings)
        if self._last_heard is None:
            await self._begin(now_us(), is_fresh=True)
        if (copies := await self._intake.readmitted_copies()) is not None:
            logged = await self._despite_redis(lambda: self._retained.recover(None))
            await self._on_delivery(
                _only(copies, {subject for subject, _ in copies.retained.items() - logged.items()})
            )
        report = self._progress.report
        in_force = self._intake.subscriptions.granted(event.patterns), self._intake.applied(event)
        if in_force != (report.granted, report.applied):
            report.granted, report.applied = in_force
            self._progress.on_state_change()
        await self._claims.settle([*event.patterns, *self._transport.denied])
        self._in_force = event.patterns
        self._report_coverage()

    async def _on_disconnected(self, event: Disconnected) -> None:
        last_heard, self._last_heard, self._context.can_hand_over = self._last_heard, None, False
        self._is_disconnected, self._followed, self._in_force = True, _NOT_FOLLOWED, None
        self._report_heard(last_heard.read(now_us()) if last_heard else self._heard_us)
        self._set_state("retrying", event.reason)
        if last_heard and not self._can_resume:
            await self._mark(outage_start(event.reason, self._heard_us, self._context.part))

    async def _on_delivery(self, delivery: Delivery) -> None:
        messages, retained = delivery.messages, delivery.retained
        marks = [PackedBatch(mark_batch(each)) for each in self._marks_of(delivery)]
        if delivery.positions:
            # They account for what the marks tell of too.
            await self._write(messages, retained, delivery.positions, marks)
            marks = []
        elif messages:
            await self._write(messages, retained)
        if messages:
            self._progress.count_processed(
                len(messages), lag_us=now_us() - messages[0].time_us + delivery.lag_us
            )
        if retained:
            await self._despite_redis(lambda: self._retained.store(retained))
        self._session.acknowledge()
        self._daemons.add(delivery.advisories)
        if delivery.consumer_traffic:
            await self._write_consumer_traffic(delivery.consumer_traffic)
        if delivery.followed:
            self._followed = delivery.followed
            self._report_coverage()
        if marks:
            await self._append(marks)

    def _marks_of(self, delivery: Delivery) -> Iterator[Mark]:
        left_us, back_us = self._away_us
        since_us = left_us if left_us and now_us() < back_us + _RESUMING_US else self._heard_us
        for reason, count in delivery.dropped.items():
            if count:
                self._progress.count_dropped(count, reason)
            text = f"Dropped {count:,}: {reason}." if count else f"Messages may be missing: {reason}."
            yield Mark("dropped", text, now_us(), count, since_us)
        yield from (Mark("notice", notice, now_us()) for notice in delivery.notices)

    async def _write(
        self,
        messages: list[Message],
        retained: Mapping[str, bytes],
        positions: Mapping[str, bytes] = {},
        marks: Sequence[PackedBatch] = (),
    ) -> None:
        messages = await self._despite_redis(partial(self._births.noted, messages))
        batches = [*marks, *packed_batches(messages)]
        committed: dict[str, bytes] = {}
        # A session's state covers all that has been received, as positions do, so that goes in one step.
        session = self._session.state()
        step = len(batches) + 1 if session or positions else _BATCHES_PER_APPEND
        for start in range(0, len(batches) or 1, step):
            group = batches[start : start + step]
            checkpoint = b""
            if retained or session:
                subjects = retained.keys() & {subject for each in group for subject in each.subjects}
                committed |= {subject: retained[subject] for subject in subjects}
                checkpoint = as_checkpoint(committed, session)
            end = await self._append(group, checkpoint, positions)
            if self._bus.partitions > 1 or not (count := sum(each.batch.size for each in group)):
                continue
            end -= count
            for batch, some, own_subjects, _ in group:
                self._statistics.add(some, end := end + batch.size, len(batch.data), own_subjects)
            if self._statistics.is_due:
                await self._despite_redis(self._statistics.store)

    async def _write_consumer_traffic(self, messages: Sequence[Message]) -> None:
        batches = list(message_batches(messages))
        for start in range(0, len(batches), _BATCHES_PER_APPEND):
            group = batches[start : start + _BATCHES_PER_APPEND]
            await self._despite_redis(partial(self._consumer_traffic.append, group))

    async def _mark(self, mark: Mark) -> None:
        await self._append([PackedBatch(mark_batch(mark))])

    async def _append(
        self, packed: Sequence[PackedBatch], checkpoint: bytes = b"", records: Mapping[str, bytes] = {}
    ) -> int:
        batches = [each.batch for each in packed]
        end = await self._despite_redis(partial(self._writer.append, batches, checkpoint, records=records))
        if batches:
            self._traffic.add(packed, end.sequence)
        return end.sequence

    async def _despite_redis(self, write: Callable[[], Awaitable[T]]) -> T:
        """The connection keeps reading into its backlog meanwhile, so a restart of Redis loses nothing."""
        backoff, has_failed = Backoff(longest_seconds=1), False
        while True:
            try:
                result = await write()
            except REDIS_FAILURES as error:
                has_failed = True
                self._progress.set_state("degraded", f"Redis failed: {error}")
                await asyncio.sleep(backoff.next_seconds())
            else:
                if has_failed:
                    self._progress.set_state(*self._state)
                return result
