"""The bridge: subscribes to a bus, and appends what arrives to the bus's log."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence, Set
from contextlib import aclosing
from typing import NoReturn

from bus.errors import BusboardError
from bus.log.messages import Mark, messages_of
from bus.message import Message
from bus.times import SECOND_US, now_us
from bus.transports.base import Delivery, Followed, Outage
from bus.transports.listener import Disconnected, Event, LastHeard, Subscribed
from bus.uninterrupted import uninterrupted
from portal.buses.bridge.appender import Appender
from portal.buses.bridge.daemons import DaemonsWriter
from portal.buses.bridge.handover.interludes import Interludes
from portal.buses.bridge.handover.standby import Standby
from portal.buses.bridge.handover.successor import Inheritance, take_over
from portal.buses.bridge.intake import Intake, merged
from portal.buses.bridge.outages import DISCONNECTED, NO_BRIDGE, outage_end, outage_start
from portal.buses.bridge.retained import RetainedStore, as_checkpoint, session_in
from portal.buses.bridge.traffic.counter import Counted
from portal.buses.bridge.traffic.meter import Metering
from portal.buses.bridge.watch_journal import Watched, watched_by
from portal.buses.bridge.watch_record import WatchRecord, WatchRecordWriter
from portal.buses.models import Bus
from portal.core.logs import current_component
from portal.core.together import accompanied
from portal.runtime.component import Context, DesiredComponent, ReportedState
from portal.runtime.leases import component_id_of
from portal.runtime.turns import BatchPacer

# A message after a lull is written at once; those that follow gather for at least this long.
_BATCH_SECONDS = 0.02
# Well within IN_FLIGHT_US, or rows would take later times than their messages.
_PACER = BatchPacer(batches_per_second=150, longest_seconds=0.1)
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
        self._transport, self._claims, self._session = intake.transport, intake.claims, intake.session
        bus = self._bus = intake.bus
        self._appender = Appender(intake, context, counted, lambda: self._progress.set_state(*self._state))
        self._log = self._appender.log
        self._retained = RetainedStore(bus.name, context.redis, context.fence)
        self._daemons = DaemonsWriter(bus, context.redis, context.fence)
        self._followed, self._on_watched = _NOT_FOLLOWED, on_watched
        # None while it is not subscribed.
        self._in_force: Sequence[str] | None = None
        self._watch_record = WatchRecordWriter(bus.name, context.redis, context.fence, self._watched)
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
        self._interludes = Interludes(intake, context, self._on_delivery, self._note_handover)

    async def run(self, inheritance: Inheritance | None) -> None:
        kind = self._bus.bus_kind
        is_told = (kind.can_follow or kind.has_scope) and self._intake.index == 0
        try:
            await accompanied(
                self._bridge(inheritance),
                self._keep_reporting_heard(),
                *self._interludes.companions(),
                *self._appender.companions(),
                *([self._watch_record.run()] if is_told else []),
            )
        finally:
            await uninterrupted(self._appender.finish())

    async def _bridge(self, inheritance: Inheritance | None) -> None:
        events, retained = self._intake.events, {}
        checkpoint = await self._log.checkpoint(self._intake.writer_name)
        await self._appender.recover_traffic()
        if last_values := self._bus.bus_kind.last_values:
            retained = await self._retained.recover(checkpoint)
            newer = inheritance.delivery.retained if inheritance else {}
            last_values.seen_by(self._transport).load({**retained, **newer})
        if stored := session_in(checkpoint):
            await self._session.inherit(stored, is_connected=inheritance is not None)
            if not self._session.state():
                await self._appender.commit(as_checkpoint({}))
        if cursor := self._intake.cursor:
            end, records = await self._log.records()
            cursor.load(records, self._intake.subscriptions.owns)
            self._can_resume = bool(records) or not self._intake.subscriptions.patterns
            await self._appender.keep_to(end.generation)
        async with self._daemons:
            # Messages gather in the connection while the statistics load, which keeps an outage short.
            event: Inheritance | Event = inheritance if inheritance is not None else await anext(events)
            await self._appender.recover_statistics()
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

    async def _interlude(self) -> bool:
        self._is_writing = True
        self._is_writing = is_leaving = await self._interludes.run_next()
        return is_leaving

    def _note_handover(self) -> None:
        self._handed_over_us = now_us()
        self._report_heard(self._heard_us)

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
            await self._appender.mark(outage_end(cause, self._heard_us, since_us, self._context.part, remedy))
        elif not self._heard_us:
            # It begins the log's generation, whose time says from when on a quiet bus has been heard.
            await self._appender.commit()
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
            await self._appender.commit(as_checkpoint({}, state))
            self._session.is_stored = True
        if self._intake.cursor and (beginnings := self._intake.cursor.take_beginnings()):
            await self._appender.commit(records=beginnings)
        if self._last_heard is None:
            await self._begin(now_us(), is_fresh=True)
        if (copies := await self._intake.readmitted_copies()) is not None:
            logged = await self._appender.despite_redis(lambda: self._retained.recover(None))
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
            await self._appender.mark(outage_start(event.reason, self._heard_us, self._context.part))

    async def _on_delivery(self, delivery: Delivery) -> None:
        messages, retained = delivery.messages, delivery.retained
        marks = list(self._marks_of(delivery))
        if delivery.positions:
            # They account for what the marks tell of too.
            await self._appender.write(messages, retained, delivery.positions, marks)
            marks = []
        elif messages:
            await self._appender.write(messages, retained)
        if messages:
            self._progress.count_processed(
                len(messages), lag_us=now_us() - messages[0].time_us + delivery.lag_us
            )
        if retained:
            await self._appender.despite_redis(lambda: self._retained.store(retained))
        self._session.acknowledge()
        self._daemons.add(delivery.advisories)
        if delivery.consumer_traffic:
            await self._appender.write_consumer_traffic(delivery.consumer_traffic)
        if delivery.followed:
            self._followed = delivery.followed
            self._report_coverage()
        if marks:
            await self._appender.mark(*marks)

    def _marks_of(self, delivery: Delivery) -> Iterator[Mark]:
        left_us, back_us = self._away_us
        since_us = left_us if left_us and now_us() < back_us + _RESUMING_US else self._heard_us
        for reason, count in delivery.dropped.items():
            if count:
                self._progress.count_dropped(count, reason)
            text = f"Dropped {count:,}: {reason}." if count else f"Messages may be missing: {reason}."
            yield Mark("dropped", text, now_us(), count, since_us)
        yield from (Mark("notice", notice, now_us()) for notice in delivery.notices)
