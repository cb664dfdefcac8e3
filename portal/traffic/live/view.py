"""One viewer's frames from a feed: the newest previews, with exact counts of the rest."""

import math
from collections.abc import Callable, Sequence

from bus.log import Gap, Position
from cep.expressions import MessageExpression
from portal.sockets.outlets import current_outlet
from portal.sockets.shared_frames import Frames, Serialized
from portal.traffic.access import BusReader
from portal.traffic.live.feeds import RECENT_MESSAGES, gap_mark, shared_feed
from portal.traffic.live.snapshots import Layout, Totals, feed_frame
from portal.traffic.messages.rows import filter_spec
from portal.traffic.messages.search import Search, sequence_of
from portal.traffic.schemas import FeedParams


class FeedView:
    def __init__(
        self,
        reader: BusReader,
        params: FeedParams,
        columns: Sequence[MessageExpression],
        check: Callable[[], None],
    ) -> None:
        """`check` raises if the view must end."""
        self._check = check
        self._reader = reader
        self._params = params
        self._layout = Layout(reader.access_filter, tuple(params.columns), columns)

    async def frames(self) -> Frames:
        async with shared_feed(self._reader, filter_spec(self._params)) as feed:
            if self._params.resume:
                await feed.reach(sequence_of("resume", self._params.resume, await self._reader.log.extent()))
                seen, frame = await feed.resume((self._params.resume, self._layout.texts), self._missed)
                self._check()
                yield frame
            else:
                seen = feed.snapshot.totals
                yield feed_frame([], [], seen, seen, self._layout)

            def next_frame() -> Serialized:
                nonlocal seen
                self._check()
                frame, seen = feed.snapshot.frame_since(seen, self._layout), feed.snapshot.totals
                return frame

            while True:
                await feed.wait_past(seen)
                yield next_frame()
                if (outlet := current_outlet.get()) and seen == feed.snapshot.totals:
                    await feed.relay(lambda: outlet.send(next_frame()))
                    await outlet.room()

    async def _missed(self, joined: Position) -> Serialized:
        """What matched between the position to resume from and the joining of the feed."""
        log, message_filter = self._reader.log, await self._reader.filter(filter_spec(self._params))
        extent = await log.extent()
        start = sequence_of("resume", self._params.resume, extent)
        search = Search(log, extent, message_filter.select, start, joined.sequence, RECENT_MESSAGES)
        search.count_all, search.access_filter = True, self._reader.access_filter
        await search.walk(math.inf)
        resumed = extent.position(start)
        if missed := max(joined.sequence - start, 0) - search.scanned:
            search.marks.append(gap_mark(Gap(missed), resumed))
        if Position.parse(self._params.resume).generation not in (0, extent.generation):
            search.marks.append(gap_mark(Gap(None), resumed))
        reached = Totals(joined, search.matched, not_decoded=message_filter.not_decoded)
        return Serialized.of(feed_frame(search.found, search.marks, Totals(resumed), reached, self._layout))
