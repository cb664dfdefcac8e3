"""An output adapter: from a stream's log to a bus. Publishing cannot be fenced, so a crash may repeat a batch."""

import time
from collections.abc import Sequence

from bus.control import ControlFilter
from bus.errors import BusboardError
from bus.log import Gap, Tail
from bus.message import Message
from bus.transports.base import RefusedError, Transport
from bus.transports.listener import connected
from cep.adapters import OutputMapping
from cep.columns import Rows
from cep.row_batches import rows_of
from portal.runtime.component import Context, Progress
from portal.runtime.turns import end_turn_if_due
from portal.streams.log.checkpoints import resume, writer_name
from portal.streams.log.gaps import report_gap
from portal.streams.log.writer import ComponentWriter
from portal.streams.models import Adapter

_SLICE_ROWS = 1000
# With nothing to send, the connection is tried this often, so that its loss shows.
_IDLE_SECONDS = 2


def output_mapping(adapter: Adapter) -> OutputMapping:
    is_command = ControlFilter(adapter.bus.syntax, adapter.control_subjects).is_command
    return OutputMapping(
        adapter.stream.schema, adapter.output_format, adapter.subject, adapter.subject_column, is_command
    )


async def run_output_adapter(adapter: Adapter, context: Context) -> None:
    bus, progress, schema = adapter.bus, context.progress, adapter.stream.stored_schema
    mapping = output_mapping(adapter)
    checkpoints = ComponentWriter(adapter.stream, writer_name(adapter), context)
    checkpoint = await resume(adapter, checkpoints.log)
    await checkpoints.write(Rows([], []), checkpoint.encode())
    if not (bus.writable and bus.enabled):
        raise BusboardError(f"bus {bus} is {'read-only' if bus.enabled else 'disabled'}")
    tail = Tail(checkpoints.log, checkpoint.position)
    async with connected(bus.transport()) as transport:
        progress.set_state("running")
        published_at = time.monotonic()
        while True:
            rows = []
            for item in await tail.read():
                if isinstance(item, Gap):
                    report_gap(item, f"stream {adapter.stream}", progress)
                else:
                    rows += rows_of(item, schema).rows
            for start in range(0, len(rows), _SLICE_ROWS):
                messages, rejected = mapping.convert(rows[start : start + _SLICE_ROWS], transport.check)
                if rejected:
                    progress.count_dropped(
                        len(rejected), f"{rejected[-1].reason} (row {rejected[-1].example})"
                    )
                checkpoint.rows += await _publish(transport, messages, progress)
                progress.count_processed(len(messages), lag_us=tail.lag_us)
                published_at = time.monotonic()
                await end_turn_if_due()
            if tail.position != checkpoint.position:
                checkpoint.position = tail.position
                await checkpoints.write(Rows([], []), checkpoint.encode())
            if time.monotonic() > published_at + _IDLE_SECONDS:
                await transport.publish([])
                published_at = time.monotonic()


async def _publish(transport: Transport, messages: Sequence[Message], progress: Progress) -> int:
    try:
        await transport.publish(messages)
    except RefusedError as refusal:  # trying again would only repeat those that the bus took
        progress.count_dropped(refusal.count or len(messages), str(refusal))
        return len(messages) - (refusal.count or len(messages))
    return len(messages)
