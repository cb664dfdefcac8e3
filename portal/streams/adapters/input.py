"""An input adapter: from a bus's log to a stream's."""

import time
from itertools import compress

from bus.log import Entry, Gap
from bus.log.messages import messages_of, row_times
from bus.message import Message
from bus.times import now_us
from cep.columns import Rows
from portal.buses.components import bridges_of
from portal.buses.decoders import decoder_of
from portal.buses.logs import bus_log
from portal.buses.models import Bus
from portal.core.db.connections import in_thread
from portal.runtime import leases
from portal.runtime.component import Context, ReportedState
from portal.runtime.turns import end_turn_if_due
from portal.streams.adapters.mappings import input_mapping, restore_counts, store_counts
from portal.streams.log.checkpoints import resume, writer_name
from portal.streams.log.gaps import report_gap
from portal.streams.log.guard import GuardedTail
from portal.streams.log.writer import ComponentWriter
from portal.streams.models import Adapter
from portal.streams.origins import InputOrigins

# A bridge on the same worker may get a turn after each slice.
_SLICE_MESSAGES = 500
# With `each`, every message is many rows.
_SLICE_ARRAYS = 20
# Where nothing matches, the position is stored only this often.
_IDLE_CHECKPOINT_SECONDS = 0.2


class InputAdapter:
    def __init__(self, adapter: Adapter, context: Context) -> None:
        self._adapter = adapter
        self._context = context
        self._decoder = decoder_of(adapter.bus)
        self._mapping = input_mapping(adapter, self._decoder)
        self._origins = InputOrigins(adapter, self._mapping)
        self._wanted = adapter.bus.syntax.matcher([adapter.subject])
        self._needle = adapter.bus.syntax.literal_prefix(adapter.subject).encode()

    async def run(self) -> None:
        await in_thread(self._decoder.refresh)
        async with self._decoder.kept_current():
            await self._convert_for_ever()

    async def _convert_for_ever(self) -> None:
        adapter, mapping, progress = self._adapter, self._mapping, self._context.progress
        source = bus_log(adapter.bus.name)
        writer = ComponentWriter(adapter.stream, writer_name(adapter), self._context)
        checkpoint = await resume(adapter, source)
        restore_counts(mapping, checkpoint, adapter.stream.schema)
        await writer.write(Rows([], []), checkpoint.encode())
        tail = GuardedTail(source, checkpoint.position, adapter.stream)
        stored_at = bridge_due_at = 0.0
        while True:
            if time.monotonic() >= bridge_due_at:
                progress.keep_state(*await self._state_of_bridge())
                bridge_due_at = time.monotonic() + (0.5 if progress.report.state == "running" else 0)
            rows = Rows([], [])
            for item in await tail.read(wait_ms=200):
                if isinstance(item, Gap):
                    report_gap(item, f"bus {adapter.bus}", progress)
                else:
                    checkpoint.through_us = item.batch.watermark_us
                    await self._convert(item, rows)
            is_due = (
                tail.position != checkpoint.position
                and time.monotonic() > stored_at + _IDLE_CHECKPOINT_SECONDS
            )
            if rows.times or is_due:
                checkpoint.position, checkpoint.rows = tail.position, checkpoint.rows + len(rows.times)
                store_counts(mapping, checkpoint)
                await self._origins.record()
                await writer.write(rows, checkpoint.encode())
                progress.count_processed(
                    len(rows.times), lag_us=now_us() - rows.times[0] if rows.times else 0
                )
                stored_at = time.monotonic()

    async def _convert(self, entry: Entry, rows: Rows) -> None:
        heard = messages_of(entry) if self._needle in entry.batch.data else []
        self._origins.note_requests(heard)
        messages, times = self._wanted_among(heard, row_times(entry, heard))
        size = _SLICE_ARRAYS if self._adapter.each else _SLICE_MESSAGES
        for start in range(0, len(messages), size):
            converted = self._mapping.converted(messages[start : start + size])
            rows.rows.extend(converted.rows)
            rows.times.extend(converted.by_row(times[start : start + size]))
            await end_turn_if_due()

    def _wanted_among(self, messages: list[Message], times: list[int]) -> tuple[list[Message], list[int]]:
        subjects = {message.subject for message in messages}
        wanted = set(filter(self._wanted, subjects))
        if wanted == subjects:
            return messages, times
        passes = [each.subject in wanted for each in messages]
        return list(compress(messages, passes)), list(compress(times, passes))

    async def _state_of_bridge(self) -> tuple[ReportedState, str | None]:
        """The adapter is running only while its subject reaches the bus's log."""
        bus, subject = self._adapter.bus, self._adapter.subject
        cluster = await leases.read_cluster(self._context.redis, [each.id for each in bridges_of(bus)])
        lacking = [
            (holder, report)
            for holder, report in cluster.leases.values()
            if not (holder and report.state in ("running", "degraded") and subject in report.granted)
        ]
        if not lacking:
            return "running", None
        holder, report = lacking[0]
        if holder and report.state in ("retrying", "degraded"):
            return "degraded", f"bus {bus}: {report.last_error}"
        if not holder and not await in_thread(Bus.objects.filter(pk=bus.pk, enabled=True).exists):
            return "degraded", f"bus {bus} is disabled"
        return "starting", None
