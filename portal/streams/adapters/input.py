"""An input adapter: from a bus's history to a stream's log."""

import asyncio
import heapq
import time
from functools import partial

from bus.log import REST_MS, Gap
from bus.times import now_us
from bus.transports.base import TransportError
from cep.columns import Rows
from portal.buses.decoders import decoder_of
from portal.buses.logs import IN_FLIGHT_US, bus_log
from portal.core.db.connections import in_thread
from portal.core.together import accompanied
from portal.history.coverage.gaps import FOR_EVER_US
from portal.runtime.component import Context, ReportedState
from portal.runtime.turns import BatchPacer
from portal.streams.adapters.bridges import follow_bridges, state_of_bridge
from portal.streams.adapters.bus_tail import BusTail, Heard, bus_position
from portal.streams.adapters.mappings import add_rows, input_mapping, restore_counts, store_counts
from portal.streams.backfill.gaps import bus_gaps
from portal.streams.backfill.values import Fill, without_filled_copies
from portal.streams.log.checkpoints import (
    AdapterCheckpoint,
    Beginning,
    FillState,
    decode_checkpoint,
    position_at,
    writer_name,
)
from portal.streams.log.gaps import report_gap
from portal.streams.log.guard import ColumnGuard
from portal.streams.log.writer import ComponentWriter
from portal.streams.models import Adapter, Backfill
from portal.streams.origins import InputOrigins

# Where nothing matches, the position is stored only this often.
_IDLE_CHECKPOINT_SECONDS = 0.2
_BRIEF_MS = 200
_FILL_RETRY_SECONDS = 10
# It paces all that follows from the adapters' rows too.
_PACER = BatchPacer(batches_per_second=50, longest_seconds=0.25)


class InputAdapter:
    def __init__(self, adapter: Adapter, context: Context) -> None:
        self._adapter, self._context, self._progress = adapter, context, context.progress
        self._decoder = decoder_of(adapter.bus)
        self._mapping = input_mapping(adapter, self._decoder)
        self._origins = InputOrigins(adapter, self._mapping)
        self._guard = ColumnGuard(adapter.stream)
        self._backfill = Backfill.objects.filter(
            owner=adapter.owner, started_us=adapter.started_us, is_done=False
        ).first()
        self._fill_due_at = 0.0
        self._bridge_state: tuple[ReportedState, str | None] = ("starting", None)
        self._is_bridge_known = False

    async def run(self) -> None:
        adapter = self._adapter
        await in_thread(self._decoder.refresh)
        self._writer = ComponentWriter(adapter.stream, writer_name(adapter), self._context)
        await self._writer.open()
        self._checkpoint = await self._resume()
        restore_counts(self._mapping, self._checkpoint, adapter.stream.schema)
        await self._writer.write(Rows([], []), self._checkpoint.encode())
        self._tail = BusTail(adapter.bus, [adapter.subject], self._checkpoint.position)
        await accompanied(self._read_all(), follow_bridges(adapter.bus, self._on_bridge_change))

    def _on_bridge_change(self) -> None:
        self._is_bridge_known = False
        self._tail.wake()

    async def _read_all(self) -> None:
        async with self._decoder.kept_current():
            if self._backfill and self._checkpoint.since_us:
                await self._read_past(self._backfill)
            elif self._backfill:
                await in_thread(self._backfill.give_up, "Redis has lost its place")
            if self._writer.is_backfilling:
                await self._writer.write_past(Rows([], []), Rows([], []), b"", 0, is_over=True)
            await self._read_live()

    async def _resume(self) -> AdapterCheckpoint:
        adapter, backfill = self._adapter, self._backfill
        before = decode_checkpoint(await self._writer.checkpoint(), AdapterCheckpoint)
        if before and before.started_us == adapter.started_us:
            return before
        since_us = backfill.since_us if backfill and not backfill.has_begun else 0
        if since_us:
            position = await bus_position(adapter.bus, since_us)
        else:
            position = await position_at(bus_log(adapter.bus.name), adapter.started_us)
        began = before.began if before and before.began and before.began.bus_id == adapter.bus.pk else None
        fill = (
            FillState(since_us, backfill.until_us) if backfill and since_us and adapter.takes_values else None
        )
        return AdapterCheckpoint(
            fill=fill,
            started_us=adapter.started_us,
            position=position,
            since_us=since_us,
            began=began or Beginning(adapter.bus.pk, adapter.started_us, position.sequence, since_us),
        )

    async def _read(self, wait_ms: int, past: Backfill | None = None) -> Rows:
        progress, checkpoint, rows = self._progress, self._checkpoint, Rows([], [])
        if not self._is_bridge_known:
            self._is_bridge_known = True
            self._bridge_state = await state_of_bridge(self._adapter)
        progress.keep_state(*self._bridge_state)
        if checkpoint.fill and not checkpoint.fill.is_done and progress.report.state == "running":
            wait_ms = min(wait_ms, _BRIEF_MS)
        items = await self._tail.read(wait_ms)
        # A bridge that is back logs the broker's stored copies before it reports.
        if not past and (
            progress.report.state == "running"
            or any(isinstance(each, Heard) and each.messages for each in items)
        ):
            await self._fill_late()
        if items:
            await self._guard.hold()
        for item in items:
            if not isinstance(item, Gap):
                checkpoint.through_us = item.through_us
                self._origins.note_requests(item.neighbours)
                heard = without_filled_copies(self._adapter, checkpoint.fill, item)
                await add_rows(
                    rows, self._mapping, heard, checkpoint.since_us, partial(progress.set_hindrance, "schema")
                )
            elif not past:
                report_gap(item, f"bus {self._adapter.bus}", progress)
            elif not past.gaps:
                await in_thread(past.note_lack, "messages left the history before they were read")
        return rows

    async def _encoded_checkpoint(self, rows: Rows) -> bytes:
        checkpoint = self._checkpoint
        checkpoint.position, checkpoint.rows = self._tail.position, checkpoint.rows + len(rows.times)
        store_counts(self._mapping, checkpoint)
        await self._origins.record()
        return checkpoint.encode()

    async def _read_past(self, backfill: Backfill) -> None:
        adapter, checkpoint, until_us = self._adapter, self._checkpoint, backfill.until_us
        if not backfill.has_begun:
            since_us = backfill.since_us
            gaps = (
                await bus_gaps(adapter.bus, adapter.subject, since_us, until_us) if backfill.has_past else []
            )
            await in_thread(backfill.begin, gaps)
        fill = None if checkpoint.is_live else await self._read_values()
        while not checkpoint.is_live:
            rows = await self._read(50, backfill)
            past, live = Rows([], []), Rows([], [])
            for time_us, row in zip(*rows, strict=True):
                own = past if time_us < until_us else live
                own.times.append(time_us)
                own.rows.append(row)
            is_live = bool(live.times) or await self._has_all_before(until_us)
            if fill and (past.rows or is_live):
                past = await self._with_values(fill, past, is_last=is_live)
            checkpoint.is_live = is_live
            reached_us = max([checkpoint.through_us - IN_FLIGHT_US, backfill.since_us, *past.times[-1:]])
            reached_us = until_us - 1 if checkpoint.is_live else min(reached_us, until_us - 1)
            self._note_lead(rows)
            await self._writer.write_past(
                past,
                live,
                await self._encoded_checkpoint(rows),
                reached_us,
                is_over=checkpoint.is_live,
                lead_us=checkpoint.lead_us,
                keeps_all=fill is not None,
            )
            self._progress.count_processed(len(rows.times))
            self._progress.report.role = backfill.progress_text(reached_us)
        await in_thread(backfill.finish)

    async def _read_values(self) -> Fill | None:
        """None if there are none to write, or if the bus is away. Its stream does not wait for that."""
        state, timing = self._checkpoint.fill, self._adapter.stream.timing
        if state is None or state.is_done:
            return None
        fill = Fill(
            self._adapter, state, self._mapping, timing.column_index if timing.source == "column" else None
        )
        try:
            await fill.read(partial(self._progress.set_hindrance, "schema"))
        except TransportError as error:
            self._progress.note_error(f"it will take the last values once it can read them: {error}")
            return None
        await self._guard.hold()
        await self._origins.record()
        for lack in fill.lacks:
            self._progress.note_error(lack)
            if self._backfill:
                await in_thread(self._backfill.note_lack, lack)
        return fill

    async def _write_values(self, fill: Fill, through_us: int = FOR_EVER_US) -> None:
        """Its place in the bus's log stays where it was."""
        checkpoint = self._checkpoint
        while (rows := fill.take(through_us)).rows:
            checkpoint.rows += len(rows.rows)
            self._progress.count_processed(len(rows.rows))
            if not self._writer.is_backfilling:  # its readers are live, and would pass over backfilled rows
                await self._writer.write(rows, checkpoint.encode())
                continue
            await self._writer.write_past(
                rows,
                Rows([], []),
                checkpoint.encode(),
                checkpoint.since_us,
                is_over=False,
                lead_us=0,
                keeps_all=True,
            )

    async def _with_values(self, fill: Fill, past: Rows, *, is_last: bool) -> Rows:
        """Writes those that come before all these rows, and puts those that fall among them in their places."""
        times = list(map(fill.time_of, *past))
        await self._write_values(fill, min(times, default=FOR_EVER_US))
        if not (among := fill.take(FOR_EVER_US if is_last else max(times), None)).rows:
            return past
        self._checkpoint.rows += len(among.rows)
        both = zip(*among, strict=True), zip(*past, strict=True)
        merged = list(heapq.merge(*both, key=lambda each: fill.time_of(*each)))
        return Rows([time_us for time_us, _ in merged], [row for _, row in merged])

    async def _fill_late(self) -> None:
        if time.monotonic() < self._fill_due_at:
            return
        fill = await self._read_values()
        self._fill_due_at = time.monotonic() + _FILL_RETRY_SECONDS
        if fill:
            await self._write_values(fill)
            await self._writer.write(Rows([], []), self._checkpoint.encode())

    def _note_lead(self, rows: Rows) -> None:
        timing, last = self._adapter.stream.timing, Rows(rows.times[-1:], rows.rows[-1:])
        if timing.source == "column" and (time_us := timing.stamp(last, 0, now_us()).watermark_us):
            self._checkpoint.lead_us = time_us - rows.times[-1]

    async def _has_all_before(self, until_us: int) -> bool:
        """On a quiet bus, a message that is still on its way then takes a later time."""
        tail = self._tail
        if self._checkpoint.through_us >= until_us + IN_FLIGHT_US:
            return True
        return tail.is_caught_up and await tail.log.promise(min(until_us, now_us()), tail.position.sequence)

    async def _read_live(self) -> None:
        self._progress.report.role = ""
        stored_at, has_caught_up = 0.0, not self._backfill
        while True:
            before = self._tail.position
            rows = await self._read(REST_MS if before == self._checkpoint.position else _BRIEF_MS)
            read_at = time.monotonic()
            is_due = (
                self._tail.position != self._checkpoint.position
                and time.monotonic() > stored_at + _IDLE_CHECKPOINT_SECONDS
            )
            if rows.times or is_due:
                await self._writer.write(rows, await self._encoded_checkpoint(rows))
                # The wait for its own backfill is no lag.
                lag_us = now_us() - rows.times[0] if rows.times and has_caught_up else 0
                self._progress.count_processed(len(rows.times), lag_us=lag_us)
                stored_at = time.monotonic()
            has_caught_up = has_caught_up or self._tail.is_caught_up
            if self._tail.is_caught_up and self._tail.position != before:
                await asyncio.sleep(_PACER.next_turn(read_at) - time.monotonic())
