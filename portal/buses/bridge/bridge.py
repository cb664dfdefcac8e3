"""The bridge: subscribes to a bus, and appends what arrives to the bus's log."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import NoReturn, TypeVar

from bus.backoff import Backoff
from bus.log import Batch, LogWriter
from bus.log.messages import Mark, mark_batch, message_batches
from bus.message import Message
from bus.redis.client import REDIS_FAILURES
from bus.times import now_us
from bus.transports.base import Delivery, Followed
from bus.transports.listener import Disconnected, LastHeard, Subscribed, listen
from portal.buses.bridge.daemons import DaemonsWriter
from portal.buses.bridge.outages import outage_end, outage_start
from portal.buses.bridge.retained import RetainedStore, as_checkpoint
from portal.buses.bridge.statistics import StatisticsWriter
from portal.buses.bridge.subscriptions import Subscriptions
from portal.buses.bridge.watch_record import WatchRecord, WatchRecordWriter
from portal.buses.claims import Claims
from portal.buses.logs import bus_log, deliveries_log
from portal.buses.models import Bus
from portal.core.together import together
from portal.runtime.component import Context, ReportedState
from portal.runtime.partitions import partition_index

T = TypeVar("T")

# A message after a lull is written at once; those that follow gather for this long.
_BATCH_SECONDS = 0.02
# Redis serves nobody else while it runs one append.
_BATCHES_PER_APPEND = 16
_HEARD_SECONDS = 0.25


class Bridge:
    def __init__(self, bus: Bus, context: Context) -> None:
        self._bus = bus
        self._context = context
        self._progress = context.progress
        self._index = partition_index(context)
        self._transport = bus.watching_transport(advisories=self._index == 0)
        log = self._log = bus_log(bus.name)
        self._writer_name = f"bridge/{context.part}" if self._index else "bridge"
        self._writer = LogWriter(log, self._writer_name, context.fence)
        self._retained = RetainedStore(bus.name, context.redis, context.fence)
        self._statistics = StatisticsWriter(bus.name, bus.syntax, log, context.fence)
        self._daemons = DaemonsWriter(bus, context.redis, context.fence)
        self._subscriptions = Subscriptions(bus, self._index, context.requests)
        self._claims = Claims(bus.name, context.redis, context.requests_changed.set)
        self._followed = Followed({}, [], [])
        self._watch_record = WatchRecordWriter(bus.name, context.redis, context.fence, self._watched)
        self._consumer_traffic = LogWriter(deliveries_log(bus.name), self._writer_name, context.fence)
        # The status record carries these to the next bridge, however this one ends.
        details = self._progress.report.details
        self._heard_us: int = details.get("heard_us", context.last_ran_us)
        self._is_disconnected: bool = details.get("is_disconnected", False)
        self._report_heard(self._heard_us)
        # Only while it is subscribed.
        self._last_heard: LastHeard | None = None
        self._is_writing = False
        self._state: tuple[ReportedState, str] = ("starting", "")
        self._in_force: tuple[str, ...] = ()

    async def run(self) -> None:
        """The statistics have one writer, so the first of several partitions reads them all back from the log."""
        is_counting_all = self._bus.partitions > 1 and self._index == 0
        counting = [self._statistics.follow()] if is_counting_all else []
        following = [self._claims.run()] if self._bus.follow_clients else []
        following += [self._watch_record.run()] if self._bus.bus_kind.can_follow and self._index == 0 else []
        await together(self._bridge(), self._keep_reporting_heard(), *counting, *following)

    async def _bridge(self) -> None:
        transport = self._transport
        if self._bus.follow_clients:
            await self._claims.is_listening.wait()
        if last_values := self._bus.bus_kind.last_values:
            checkpoint = await self._log.checkpoint(self._writer_name)
            last_values.seen_by(transport).load(await self._retained.recover(checkpoint))
        async with (
            self._daemons,
            aclosing(listen(transport, self._subscriptions.patterns, self._changed_patterns)) as events,
        ):
            # Messages gather in the connection while the statistics load, which keeps an outage short.
            event = await anext(events)
            if self._bus.partitions == 1:
                await self._statistics.recover()
            await self._on_event(event)
            async for event in events:
                await self._on_event(event)

    async def _on_event(self, event: Subscribed | Disconnected | Delivery) -> None:
        if isinstance(event, Subscribed):
            await self._on_subscribed(event)
        elif isinstance(event, Disconnected):
            await self._on_disconnected(event)
        else:
            began, self._is_writing = time.monotonic(), True
            heard_us = self._last_heard.read(now_us()) if self._last_heard else self._heard_us
            await self._on_delivery(event)
            self._report_heard(min(heard_us, event.messages[-1].time_us) if event.messages else heard_us)
            await asyncio.sleep(began + _BATCH_SECONDS - time.monotonic())
            self._is_writing = False

    async def _keep_reporting_heard(self) -> NoReturn:
        """What is heard during a write counts only once it is in the log too, since a crash would lose it."""
        while True:
            await asyncio.sleep(_HEARD_SECONDS)
            if self._last_heard and (heard_us := self._last_heard.read(now_us())) and not self._is_writing:
                self._report_heard(heard_us)

    def _report_heard(self, heard_us: int) -> None:
        self._heard_us = max(self._heard_us, heard_us)
        self._progress.report.details = {"heard_us": self._heard_us, "is_disconnected": self._is_disconnected}

    def _set_state(self, state: ReportedState, error: str) -> None:
        self._state = (state, error)
        self._progress.set_state(state, error)

    async def _changed_patterns(self) -> list[str]:
        await self._context.requests_changed.wait()
        self._context.requests_changed.clear()
        self._subscriptions = Subscriptions(self._bus, self._index, self._context.requests)
        self._grant()
        return list(dict.fromkeys([*self._subscriptions.patterns, *self._claims.patterns]))

    def _watched(self) -> WatchRecord:
        denied = self._transport.denied
        claimed = [pattern for pattern in self._claims.patterns if pattern not in denied]
        return WatchRecord(
            followed=self._followed.patterns, claimed=claimed, withheld=self._followed.withheld
        )

    def _report_coverage(self) -> None:
        denied = self._transport.denied
        denials = [denied[pattern] for pattern in self._subscriptions.patterns if pattern in denied]
        problems = [*denials, *self._followed.problems, *filter(None, [self._claims.problem])]
        state: ReportedState = "degraded" if problems else "running"
        if (state, reasons := "; ".join(problems)) != self._state:
            self._set_state(state, reasons)
        self._watch_record.changed.set()

    def _grant(self) -> None:
        self._progress.report.granted = self._subscriptions.granted(self._in_force)
        self._progress.on_state_change()

    async def _on_subscribed(self, event: Subscribed) -> None:
        self._in_force = event.patterns
        self._grant()
        if self._last_heard is None:
            subscribed_us = now_us()
            if self._heard_us:
                cause = "the bus was not connected" if self._is_disconnected else "no bridge was running"
                await self._mark(outage_end(cause, self._heard_us, subscribed_us, self._context.part))
            self._last_heard, self._is_disconnected = LastHeard(self._transport, subscribed_us), False
            self._report_heard(subscribed_us)
        await self._claims.settle([*event.patterns, *self._transport.denied])
        self._report_coverage()

    async def _on_disconnected(self, event: Disconnected) -> None:
        last_heard, self._last_heard, self._in_force = self._last_heard, None, ()
        self._is_disconnected, self._followed = True, Followed({}, [], [])
        self._report_heard(last_heard.read(now_us()) if last_heard else self._heard_us)
        self._set_state("retrying", event.reason)
        if last_heard:
            await self._mark(outage_start(event.reason, self._heard_us, self._context.part))

    async def _on_delivery(self, delivery: Delivery) -> None:
        messages, retained = delivery.messages, delivery.retained
        if left_out := self._subscriptions.left_out:
            messages = [message for message in messages if not left_out(message.subject)]
            retained = {subject: record for subject, record in retained.items() if not left_out(subject)}
        if messages:
            await self._write(messages, retained)
            self._progress.count_processed(len(messages), lag_us=now_us() - messages[0].time_us)
        if retained:
            await self._despite_redis(lambda: self._retained.store(retained))
        self._daemons.add(delivery.advisories)
        if delivery.consumer_traffic:
            await self._write_consumer_traffic(delivery.consumer_traffic)
        if delivery.followed:
            self._followed = delivery.followed
            self._report_coverage()
        marks = []
        for reason, count in delivery.dropped.items():
            self._progress.count_dropped(count, reason)
            marks.append(Mark("dropped", f"Dropped {count:,}: {reason}.", now_us(), count))
        marks += [Mark("notice", notice, now_us()) for notice in delivery.notices]
        if marks:
            await self._append(list(map(mark_batch, marks)))

    async def _write(self, messages: list[Message], retained: Mapping[str, bytes]) -> None:
        batches = list(message_batches(messages))
        written = 0
        committed: dict[str, bytes] = {}
        for start in range(0, len(batches), _BATCHES_PER_APPEND):
            group = batches[start : start + _BATCHES_PER_APPEND]
            some = messages[written : written + sum(batch.size for batch in group)]
            written += len(some)
            checkpoint = b""
            if retained:
                subjects = retained.keys() & {message.subject for message in some}
                committed |= {subject: retained[subject] for subject in subjects}
                checkpoint = as_checkpoint(committed)
            end = await self._append(group, checkpoint)
            if self._bus.partitions > 1:
                continue
            self._statistics.add(some, end, sum(len(batch.data) for batch in group))
            if self._statistics.is_due:
                await self._despite_redis(self._statistics.store)

    async def _write_consumer_traffic(self, messages: Sequence[Message]) -> None:
        left_out = self._subscriptions.left_out
        batches = list(
            message_batches([each for each in messages if not (left_out and left_out(each.subject))])
        )
        for start in range(0, len(batches), _BATCHES_PER_APPEND):
            group = batches[start : start + _BATCHES_PER_APPEND]
            await self._despite_redis(partial(self._consumer_traffic.append, group))

    async def _mark(self, mark: Mark) -> None:
        await self._append([mark_batch(mark)])

    async def _append(self, batches: Sequence[Batch], checkpoint: bytes = b"") -> int:
        return (await self._despite_redis(lambda: self._writer.append(batches, checkpoint))).sequence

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
