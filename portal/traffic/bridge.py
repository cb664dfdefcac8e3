"""The bridge: subscribes to a bus, and appends what arrives to the bus's log."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import TypeVar

from bus.backoff import Backoff
from bus.log import Batch, LogWriter
from bus.log.messages import Mark, MarkKind, mark_batch, message_batches
from bus.message import Message
from bus.redis_client import REDIS_FAILURES
from bus.times import SECOND_US, now_us
from bus.transports.base import Delivery
from bus.transports.listener import Disconnected, Subscribed, listen
from portal.runtime.component import Context
from portal.runtime.partitions import partition_index
from portal.runtime.together import together
from portal.traffic.daemons import DaemonsWriter
from portal.traffic.logs import bus_log
from portal.traffic.models import Bus
from portal.traffic.statistics import StatisticsWriter
from portal.traffic.subscriptions import Subscriptions

T = TypeVar("T")

# A message after a lull is written at once; those that follow gather for this long.
_BATCH_SECONDS = 0.02
# Redis serves nobody else while it runs one append.
_BATCHES_PER_APPEND = 16


class Bridge:
    def __init__(self, bus: Bus, context: Context) -> None:
        self._bus = bus
        self._context = context
        self._progress = context.progress
        self._index = partition_index(context)
        log = bus_log(bus.name)
        self._writer = LogWriter(log, f"bridge/{context.part}" if self._index else "bridge", context.fence)
        self._statistics = StatisticsWriter(bus.name, bus.syntax, log, context.fence)
        self._daemons = DaemonsWriter(bus.name, context.redis, context.fence)
        self._subscriptions = Subscriptions(bus, self._index, context.requests)
        self._outage_since_us = context.last_ran_us
        self._outage_cause = "no bridge was running"
        self._is_subscribed = False
        self._in_force: tuple[str, ...] = ()

    async def run(self) -> None:
        """The statistics have one writer, so the first of several partitions reads them all back from the log."""
        is_counting_all = self._bus.partitions > 1 and self._index == 0
        await together(self._bridge(), *([self._statistics.follow()] if is_counting_all else []))

    async def _bridge(self) -> None:
        transport = self._bus.transport(advisories=self._index == 0)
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
            began = time.monotonic()
            await self._on_delivery(event)
            await asyncio.sleep(began + _BATCH_SECONDS - time.monotonic())

    async def _changed_patterns(self) -> list[str]:
        await self._context.requests_changed.wait()
        self._context.requests_changed.clear()
        self._subscriptions = Subscriptions(self._bus, self._index, self._context.requests)
        self._grant()
        return self._subscriptions.patterns

    def _grant(self) -> None:
        self._progress.report.granted = self._subscriptions.granted(self._in_force)
        self._progress.on_state_change()

    async def _on_subscribed(self, event: Subscribed) -> None:
        self._in_force = event.patterns
        self._grant()
        if self._outage_since_us:
            seconds = (now_us() - self._outage_since_us) / SECOND_US
            # It names no pattern, since every role sees the marks.
            where = f" in partition {self._context.part}" if self._context.part else ""
            text = f"Outage of {_duration(seconds)}{where}: {self._outage_cause}."
            await self._mark("outage", f"{text} Messages sent meanwhile may be missing.")
        self._outage_since_us, self._is_subscribed = 0, True
        self._progress.set_state("degraded" if event.denials else "running", "; ".join(event.denials))

    async def _on_disconnected(self, event: Disconnected) -> None:
        self._in_force = ()
        self._progress.set_state("retrying", event.reason)
        if self._is_subscribed:
            self._is_subscribed = False
            self._outage_since_us, self._outage_cause = now_us(), "the bus was not connected"
            await self._mark("outage", f"Disconnected: {event.reason}.")

    async def _on_delivery(self, delivery: Delivery) -> None:
        messages = delivery.messages
        if left_out := self._subscriptions.left_out:
            messages = [message for message in messages if not left_out(message.subject)]
        if messages:
            await self._write(messages)
            self._progress.count_processed(len(messages), lag_us=now_us() - messages[0].time_us)
        self._daemons.add(delivery.advisories)
        marks = []
        for reason, count in delivery.dropped.items():
            self._progress.count_dropped(count, reason)
            marks.append(Mark("dropped", f"Dropped {count:,}: {reason}.", now_us(), count))
        marks += [Mark("notice", notice, now_us()) for notice in delivery.notices]
        if marks:
            await self._append(list(map(mark_batch, marks)))

    async def _write(self, messages: list[Message]) -> None:
        batches = list(message_batches(messages))
        written = 0
        for start in range(0, len(batches), _BATCHES_PER_APPEND):
            group = batches[start : start + _BATCHES_PER_APPEND]
            end = await self._append(group)
            if self._bus.partitions > 1:
                continue
            count = sum(batch.size for batch in group)
            self._statistics.add(
                messages[written : written + count], end, sum(len(batch.data) for batch in group)
            )
            written += count
            if self._statistics.is_due:
                await self._despite_redis(self._statistics.store)

    async def _mark(self, kind: MarkKind, text: str) -> None:
        await self._append([mark_batch(Mark(kind, text, now_us()))])

    async def _append(self, batches: Sequence[Batch]) -> int:
        return (await self._despite_redis(lambda: self._writer.append(batches))).sequence

    async def _despite_redis(self, write: Callable[[], Awaitable[T]]) -> T:
        """The connection keeps reading into its backlog meanwhile, so a restart of Redis loses nothing."""
        state, backoff = self._progress.report.state, Backoff(longest_seconds=1)
        while True:
            try:
                result = await write()
            except REDIS_FAILURES as error:
                self._progress.set_state("degraded", f"Redis failed: {error}")
                await asyncio.sleep(backoff.next_seconds())
            else:
                if self._progress.report.state != state:
                    self._progress.set_state(state)
                return result


def _duration(seconds: float) -> str:
    for unit_seconds, unit in ((86_400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit}"
    return f"{max(seconds, 0.1):.1f} s"
