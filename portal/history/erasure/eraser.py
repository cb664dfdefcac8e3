"""Carrying out an erasure. Every step can be done again, so one that a kill cuts short simply starts over."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import pairwise

from django.utils import timezone

from bus.limits import MIB
from bus.log import Entry, Log
from bus.log.messages import Mark, mark_batch, parts_of
from bus.log.rewrite import LogRewrite
from bus.log.spill.rewrite import rewrite_files
from bus.log.spill.store import SpillStore
from bus.log.wire import wire_log
from bus.message import Message
from bus.text.counts import counted
from bus.times import SECOND_US, now_us
from portal.buses.bridge.statistics import bar_last_messages, erase_last_messages
from portal.buses.logs import bus_log, deliveries_log
from portal.buses.models import Bus
from portal.core.db.connections import blocking_redis, in_thread
from portal.core.db.notices import announce_configuration_change
from portal.core.registry import Registry
from portal.history.access import rolling_recording
from portal.history.damage import DamagedSegmentError
from portal.history.erasure.selection import Match, Selection
from portal.history.models import Erasure, Recording, Segment
from portal.history.segment_files import SegmentGoneError
from portal.history.segments import SegmentWriter, replace_segments
from portal.runtime.backup_guard import BACKUP_KEY, backup_is_running
from portal.runtime.component import Context
from portal.runtime.turns import end_turn_if_due

# A message is stamped a moment before it reaches the log, and adapters read it a moment after.
IN_FLIGHT_US = 2 * SECOND_US
_POLL_SECONDS = 0.1
_ENTRIES_AT_ONCE, _BYTES_AT_ONCE = 500, MIB

# Each drops its own copies of a bus's messages, of those for which the function is true.
MESSAGE_KEEPERS = Registry[Callable[[Bus, Callable[[Message], bool]], None]]()


class Eraser:
    def __init__(self, erasure: Erasure, context: Context) -> None:
        self._erasure, self._bus, self._context = erasure, erasure.bus, context
        self._selection = Selection(self._bus.syntax, erasure.since_us, erasure.until_us, erasure.subject)
        self._log = bus_log(self._bus.name)
        self._damaged: list[str] = []

    async def run(self) -> None:
        await asyncio.sleep((self._erasure.until_us + IN_FLIGHT_US - now_us()) / SECOND_US)
        await self._wait_for_archiver()
        await self._erase_from(self._log, self._selection.in_entry)
        await self._erase_from(deliveries_log(self._bus.name), self._selection.in_entry)
        await self._erase_from(wire_log(self._log.redis, self._bus.name), self._selection.on_wire)
        while not await in_thread(_delete_garbage):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        last = self._selection.among_last_messages(self._bus.name, self._log)
        await erase_last_messages(
            self._log.redis, self._bus.name, {name: each.sequence async for name, each in last}
        )
        if history := await in_thread(rolling_recording, self._bus):
            reached = 0
            while segment := await in_thread(
                self._selection.segments(history.pk).filter(end__gt=reached).first
            ):
                reached = segment.end if await in_thread(self._erase_in, history, segment) else reached
        for forget in MESSAGE_KEEPERS:
            await in_thread(forget, self._bus, self._selection.has)
        await in_thread(self._finish)

    async def _wait_for_archiver(self) -> None:
        """It may hold some of them in memory, and it would take their absence from the log for a loss."""

        def is_stored() -> bool:
            bus = Bus.objects.filter(pk=self._bus.pk, history=True).first()
            return not bus or ((history := rolling_recording(bus)) is not None and history.end >= end)

        async def logged_end() -> int:
            extent = await self._log.extent()
            return await anext((each.end async for each in self._log.backward(extent.first, extent.end)), 0)

        end = await logged_end()
        while not await in_thread(is_stored):
            await asyncio.sleep(_POLL_SECONDS)
            end = min(end, await logged_end())

    def _marks(self, first_erased: int) -> list[Entry]:
        """One stands in the place of the very first. It names no subject, since every role sees it."""
        erasure = self._erasure
        text = f"An admin has erased {counted(erasure.count, 'message')}, beginning here."
        batch = mark_batch(Mark("notice", text, erasure.first_us))
        return [Entry(b"", erasure.first + 1, batch)] if first_erased == erasure.first else []

    async def _erase_from(self, log: Log, find: Callable[[Entry], list[Match]]) -> None:
        rewrite, extent, is_main = LogRewrite(log, self._context.fence), await log.extent(), log is self._log

        def remains(entry: Entry, found: Sequence[Match]) -> list[Entry]:
            marks = self._marks(found[0].sequence) if is_main else []
            return sorted([*marks, *_without(entry, found)], key=lambda each: each.end)

        def edit(entry: Entry) -> list[Entry] | None:
            return remains(entry, found) if (found := find(entry)) else None

        parts, size_bytes, last = dict[bytes, list[Entry]](), 0, dict[str, int]()
        async for entry in log.forward(extent.first, extent.end):
            if found := find(entry):
                parts[entry.id] = remains(entry, found)
                size_bytes += len(entry.batch.data)
                last |= {self._bus.syntax.fold(each.subject): each.sequence for each in found}
            if len(parts) >= _ENTRIES_AT_ONCE or size_bytes >= _BYTES_AT_ONCE:
                await rewrite.replace(parts)
                parts, size_bytes = {}, 0
            await end_turn_if_due()
        await rewrite.replace(parts)
        if is_main:
            await bar_last_messages(log.redis, self._bus.name, last.values())
        # A backup reads the entries that it has listed.
        while last and await log.redis.exists(BACKUP_KEY):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        await rewrite.finish()
        if last:
            await rewrite_files(log, self._context.fence, edit)

    def _erase_in(self, history: Recording, segment: Segment) -> bool:
        """False if it has been merged meanwhile."""
        import pyarrow.compute as pc

        selection, writer = self._selection, SegmentWriter(history, segment.first, segment.earliest_us)
        try:
            if (found := next(selection.in_segment(segment), None)) is None:
                return True
            writer.add_marks(self._marks(found["sequence"][0].as_py()))
            writer.add_segment(segment, lambda table: table.filter(pc.invert(selection.rows_of(table))))
        except SegmentGoneError:
            return False
        except DamagedSegmentError as error:
            self._damaged.append(error.problem)
            return True
        return replace_segments(history, [segment], writer)

    def _finish(self) -> None:
        note = f"Some may remain, since {'; '.join(self._damaged[:10])}." * bool(self._damaged)
        Erasure.objects.filter(pk=self._erasure.pk).update(ended=timezone.now(), note=note)
        announce_configuration_change()


def _delete_garbage() -> bool:
    """The files that it has replaced are among those of all logs, which a backup may still have to read."""
    client = blocking_redis()
    return SpillStore(client).delete_garbage(lambda: backup_is_running(client))


def _without(entry: Entry, erased: Sequence[Match]) -> list[Entry]:
    edges = [entry.first - 1, *(each.sequence for each in erased), entry.end]
    return parts_of(
        entry, [range(before + 1, after) for before, after in pairwise(edges) if before + 1 < after]
    )
