"""Appending rows to a stream, for adapters, queries and the API alike."""

import asyncio
from collections.abc import Sequence

from bus.log import Batch, FullError, LateError, LogWriter, Position, tick
from bus.times import now_us
from cep.columns import Rows, Schema
from cep.row_batches import row_batches
from cep.timestamps import StampedRows
from portal.runtime.component import Context
from portal.streams.log.keys import set_aside_log, stored_set_aside_schema, stream_log
from portal.streams.models import Stream

_FULL_WAIT_SECONDS = 0.1


class StreamWriter:
    """Stamps rows against the log's own watermark, so that several writers can share a stream."""

    def __init__(self, stream: Stream, schema: Schema = ()) -> None:
        """`schema` is for rows that have the stream's earlier columns."""
        self.log = stream_log(stream)
        self._stream = stream
        self._schema, self._timing = schema or stream.stored_schema, stream.timing
        self._watermark_us = 0

    async def write(self, rows: Rows, checkpoint: bytes = b"", watermark_us: int = 0) -> StampedRows:
        """`watermark_us` is a query's promise about the times that it will offer later."""
        while True:
            stamped = self._timing.stamp(rows, self._watermark_us, now_us(), are_results=bool(watermark_us))
            reached_us = max(stamped.watermark_us, watermark_us if self._timing.source == "adapter" else 0)
            times = stamped.rows.times
            if times:
                batches = list(row_batches(self._schema, stamped.rows, reached_us))
            else:
                batches = [tick(reached_us)] if reached_us > self._watermark_us else []
            try:
                await self._append(batches, checkpoint, min(times, default=None))
            except LateError as moved:
                self._watermark_us = moved.watermark_us
            else:
                break
        self._watermark_us = reached_us
        if stamped.set_aside:
            aside = Rows(
                [now_us()] * len(stamped.set_aside), [(*row, reason) for row, reason in stamped.set_aside]
            )
            batches = list(row_batches(stored_set_aside_schema(self._stream), aside, aside.times[0]))
            await set_aside_log(self._stream).append(batches)
        return stamped

    async def _append(self, batches: Sequence[Batch], checkpoint: bytes, earliest_us: int | None) -> None:
        await self.log.append(batches, earliest_us=earliest_us)


class ComponentWriter(StreamWriter):
    """Writes under a lease, together with its checkpoint, and waits while the stream is full."""

    def __init__(self, stream: Stream, name: str, context: Context, schema: Schema = ()) -> None:
        super().__init__(stream, schema)
        self._name = name
        self._writer = LogWriter(self.log, name, context.fence, holds_time=stream.time != "server")
        self._progress = context.progress
        # After its last write.
        self.end = Position(0, 0, 1)

    async def checkpoint(self) -> bytes | None:
        return await self.log.checkpoint(self._name)

    async def _append(self, batches: Sequence[Batch], checkpoint: bytes, earliest_us: int | None) -> None:
        try:
            while True:
                try:
                    self.end = await self._writer.append(batches, checkpoint, earliest_us)
                except FullError:
                    reason = f"stream {self._stream} is full, and waits for a query that reads it"
                    self._progress.set_hindrance(self, reason)
                    await asyncio.sleep(_FULL_WAIT_SECONDS)
                else:
                    return
        finally:
            self._progress.set_hindrance(self, None)
