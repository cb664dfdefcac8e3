"""One viewer's frames from a feed: the newest previews, with exact counts of the rest."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Sequence

from bus.log import Gap as LogGap
from bus.log import Position
from cep.expressions import MessageExpression
from portal.traffic.access import BusReader
from portal.traffic.feeds import RECENT_MESSAGES, Feed, Recent, gap_mark, shared_feed
from portal.traffic.rows import LoggedMark, filter_spec, mark_rows
from portal.traffic.schemas import FeedFrame, FeedParams, Gap
from portal.traffic.search import Search, sequence_of

FRAME_SECONDS = 0.025
# More than anyone reads. A burst of up to RECENT_MESSAGES is shown whole.
ROWS_PER_SECOND = 500
_FRAME_CHARACTERS = 120_000
# A small compressed message can be slow to make a row of, and rows are made on the event loop.
_FRAME_CPU_SECONDS = 0.05
_ROW_OVERHEAD_CHARACTERS = 180
_MARKS_PER_FRAME = 100
# A filter that matches nothing still reports its position, so that resuming has little to scan.
_QUIET_SECONDS = 2


class FeedView:
    def __init__(self, reader: BusReader, params: FeedParams, columns: Sequence[MessageExpression]) -> None:
        self._reader = reader
        self._params = params
        self._column_texts = tuple(params.columns)
        self._columns = columns
        self._allowance = float(RECENT_MESSAGES)
        self._allowed_at = time.monotonic()

    async def frames(self) -> AsyncGenerator[FeedFrame]:
        async with shared_feed(self._reader, filter_spec(self._params)) as feed:
            matched, marked, not_decoded, position = self._totals(feed)
            yield await self._first_frame(position)
            while True:
                await feed.wait(matched, marked, _QUIET_SECONDS)
                if (matched, marked, not_decoded, position) == self._totals(feed):
                    continue
                began = time.monotonic()
                recent = feed.newest(min(feed.matched - matched, self._take_allowance(began)))
                marks = list(reversed(feed.marks))[: feed.marked - marked]
                frame = self._frame(recent, marks, feed.matched - matched, position, feed.position)
                frame.not_decoded = feed.filter.not_decoded - not_decoded
                self._allowance -= len(frame.items)
                matched, marked, not_decoded, position = self._totals(feed)
                spent = time.monotonic() - began
                yield frame
                await asyncio.sleep(max(began + FRAME_SECONDS - time.monotonic(), spent))

    @staticmethod
    def _totals(feed: Feed) -> tuple[int, int, int, Position]:
        return feed.matched, feed.marked, feed.filter.not_decoded, feed.position

    def _take_allowance(self, now: float) -> int:
        self._allowance = min(self._allowance + (now - self._allowed_at) * ROWS_PER_SECOND, RECENT_MESSAGES)
        self._allowed_at = now
        return max(int(self._allowance), 1)

    async def _first_frame(self, joined: Position) -> FeedFrame:
        """Empty, or what matched between the position to resume from and the joining of the feed."""
        if not self._params.resume:
            return self._frame([], [], 0, joined, joined)
        log, message_filter = self._reader.log, await self._reader.filter(filter_spec(self._params))
        extent = await log.extent()
        start = sequence_of("resume", self._params.resume, extent)
        search = Search(
            log, extent, message_filter.select, start, joined.sequence, RECENT_MESSAGES, count_all=True
        )
        await search.run(math.inf)
        resumed = extent.position(start)
        if missed := max(joined.sequence - start, 0) - search.scanned:
            search.marks.append(gap_mark(LogGap(missed), resumed))
        if Position.parse(self._params.resume).generation not in (0, extent.generation):
            search.marks.append(gap_mark(LogGap(None), resumed))
        frame = self._frame(list(map(Recent, search.found)), search.marks, search.matched, resumed, joined)
        frame.not_decoded = message_filter.not_decoded
        return frame

    def _frame(
        self,
        recent: Sequence[Recent],
        marks: Sequence[LoggedMark],
        matched: int,
        start: Position,
        end: Position,
    ) -> FeedFrame:
        rows, characters = [], 0
        deadline = time.thread_time() + _FRAME_CPU_SECONDS
        for item in recent:
            row = item.row(self._column_texts, self._columns, self._reader.decoder)
            rows.append(row)
            texts = (row.subject, row.reply, row.preview, *row.cells)
            characters += _ROW_OVERHEAD_CHARACTERS + sum(len(text) for text in texts if text)
            if characters > _FRAME_CHARACTERS or time.thread_time() > deadline:
                break
        skipped = matched - len(rows)
        return FeedFrame(
            items=rows,
            marks=mark_rows(marks[:_MARKS_PER_FRAME], [item.logged for item in recent[: len(rows)]]),
            matched=matched,
            skipped=skipped,
            gap=Gap(cursor=rows[-1].id, stop=start.token()) if skipped else None,
            not_decoded=0,
            position=end.token(),
        )
