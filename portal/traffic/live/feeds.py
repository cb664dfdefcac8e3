"""Live matches. A process reads each log once, and filters it once for all viewers with the same filter and access."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from bus.limits import MIB
from bus.log import Entry, Gap, Position, Tail
from bus.log.messages import Mark, messages_of
from bus.message import Message
from bus.times import now_us
from cep.filters import FilterSpec, MessageFilter
from portal.core.together import together
from portal.sockets.shared_frames import Serialized
from portal.traffic.access import BusReader
from portal.traffic.access_filter import AccessFilter
from portal.traffic.live.snapshots import FeedSnapshot, Totals
from portal.traffic.messages.rows import LoggedMark, logged_mark
from portal.traffic.messages.slices import select_in_slices

FRAME_SECONDS = 0.025
# For all the viewers of a process together.
_FRAMES_PER_SECOND, _ROWS_PER_SECOND = 5000, 50_000
# It sends more frames rather than make viewers wait longer than this, up to the most that it can.
_CROWDED_FRAME_SECONDS, _MOST_FRAMES_PER_SECOND = 0.14, 15_000
# For its busy feeds together. Making a row or a frame costs far more than sending it once more.
_FRAMES_MADE_PER_SECOND, _ROWS_MADE_PER_SECOND = 200, 1500
_LONGEST_FRAME_SECONDS = 0.1
# For each, and still more than anyone reads. A burst of a second's worth is shown whole.
_FEWEST_ROWS_PER_SECOND, _MOST_ROWS_PER_SECOND = 50, 500
RECENT_MESSAGES = 500
# A filter that matches nothing still reports its position, so that resuming has little to scan.
_QUIET_SECONDS = 2
# The longest that a page waits before it connects again.
_RESUMPTION_SECONDS = 4
_RECENT_BYTES = 4 * MIB
_RECENT_MARKS = 100
_UNFILTERED_BYTES = 32 * MIB


class _Read(NamedTuple):
    """What the log's reader got, decoded once for all feeds. `position` is the one after it."""

    position: Position
    messages: list[Message]
    mark: LoggedMark | None
    size_bytes: int


class Feed:
    """Running totals and the newest matches. It keeps nothing for a viewer, so none can make it grow."""

    def __init__(
        self, message_filter: MessageFilter, position: Position, access_filter: AccessFilter | None = None
    ) -> None:
        self.filter = message_filter
        self._access_filter = access_filter
        self.position = position
        self.viewers = self.matched = self.marked = 0
        # Whether it matches more than its viewers are shown.
        self.is_busy = False
        self.marks: deque[LoggedMark] = deque(maxlen=_RECENT_MARKS)
        self.snapshot = FeedSnapshot(Totals(position))
        self._resumptions: dict[object, tuple[Totals, asyncio.Task[Serialized]]] = {}
        self._recent: deque[tuple[int, Message]] = deque(maxlen=RECENT_MESSAGES)
        self._recent_bytes = 0
        # Each feed filters at its own pace, so that a slow filter delays only its own viewers.
        self._unfiltered: asyncio.Queue[_Read] = asyncio.Queue()
        self._unfiltered_bytes = self._unchecked = 0
        self._has_news, self._published = asyncio.Event(), asyncio.Event()
        self._relays: dict[asyncio.Future[None], Callable[[], bool]] = {}
        self._failure: BaseException | None = None
        self.task = asyncio.create_task(self._run())

    def offer(self, read: _Read) -> None:
        while self._unfiltered_bytes > _UNFILTERED_BYTES:
            oldest = self._unfiltered.get_nowait()
            self._unfiltered_bytes -= oldest.size_bytes
            self._unchecked += len(oldest.messages)
        self._unfiltered_bytes += read.size_bytes
        self._unfiltered.put_nowait(read)

    async def _run(self) -> None:
        try:
            await together(self._filter(), self._publish())
        except Exception as error:
            self.fail(error)
        finally:
            if not self.viewers:
                for _, task in self._resumptions.values():
                    task.cancel()

    async def _filter(self) -> None:
        reported_at = 0.0
        while True:
            read = await self._unfiltered.get()
            self._unfiltered_bytes -= read.size_bytes
            first = read.position.sequence - len(read.messages)
            if self._unchecked and (self._unfiltered.empty() or time.monotonic() > reported_at + 1):
                text = f"{self._unchecked:,} messages came too fast for this filter to check. Narrow the subject."
                self._add_mark(LoggedMark(f"unchecked-{first}", first, Mark("dropped", text, now_us())))
                self._unchecked, reported_at = 0, time.monotonic()
            if self._access_filter and read.messages:
                await self._access_filter.catch_up()
                await self._access_filter.decoder.fetch(read.messages)
            select, is_quick = self.filter.select, not self.filter.reads_content
            indexes = select(read.messages) if is_quick else await select_in_slices(select, read.messages)
            self.position = read.position
            if read.mark:
                self._add_mark(read.mark.through(self._access_filter))
            if indexes:
                self.matched += len(indexes)
                self._keep(read, indexes[-RECENT_MESSAGES:])
                self._has_news.set()

    def _keep(self, read: _Read, indexes: Sequence[int]) -> None:
        recent, messages = self._recent, read.messages
        first = read.position.sequence - len(messages)
        recent.extend([(first + index, messages[index]) for index in indexes])
        # An upper bound, so that the sizes are added up only now and then.
        self._recent_bytes += read.size_bytes
        if self._recent_bytes > _RECENT_BYTES:
            self._recent_bytes = sum(len(message.payload) for _, message in recent)
            while self._recent_bytes > _RECENT_BYTES and len(recent) > 1:
                self._recent_bytes -= len(recent.popleft()[1].payload)

    def _add_mark(self, mark: LoggedMark) -> None:
        self.marks.append(mark)
        self.marked += 1
        self._has_news.set()

    async def _publish(self) -> None:
        allowance, allowed_at = float(RECENT_MESSAGES), time.monotonic()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUIET_SECONDS):
                    await self._has_news.wait()
            if self._has_news.is_set():
                await _turns.wait(self.viewers)
            self._has_news.clear()
            before, now, (rate, frame_seconds) = self.snapshot.totals, time.monotonic(), _pace()
            allowance, allowed_at = min(allowance + (now - allowed_at) * rate, rate), now
            shown = min(self.matched - before.matched, max(int(allowance), 1))
            allowance -= shown
            self.is_busy = shown < self.matched - before.matched
            totals = Totals(
                self.position, self.matched, before.shown + shown, self.marked, self.filter.not_decoded
            )
            if totals != before:
                self.snapshot = FeedSnapshot(totals, tuple(self._recent), tuple(self.marks))
                self._wake_viewers()
                await asyncio.sleep(frame_seconds)
                if (more_seconds := 2 * self.snapshot.spent_seconds - frame_seconds) > 0:
                    await asyncio.sleep(more_seconds)

    async def reach(self, sequence: int) -> None:
        """Until no later snapshot can hold a match from before it, which a viewer from elsewhere has had."""
        while (totals := self.snapshot.totals).position.sequence < sequence and (
            self.position.sequence < sequence or self.matched > totals.matched
        ):
            await self.wait_past(totals)

    async def resume(
        self, key: object, catch_up: Callable[[Position], Coroutine[Any, Any, Serialized]]
    ) -> tuple[Totals, Serialized]:
        """Viewers who lost their feed together come back together, and share the search for what they missed."""
        if key not in self._resumptions:
            totals, loop = self.snapshot.totals, asyncio.get_running_loop()
            task = asyncio.create_task(catch_up(totals.position))
            self._resumptions[key] = totals, task

            def forget(ended: asyncio.Task[Serialized]) -> None:
                is_useful = not (ended.cancelled() or ended.exception())
                loop.call_later(_RESUMPTION_SECONDS * is_useful, self._resumptions.pop, key)

            task.add_done_callback(forget)
        totals, task = self._resumptions[key]
        return totals, await asyncio.shield(task)

    def fail(self, error: BaseException) -> None:
        self._failure = error
        self._wake_viewers()

    def _wake_viewers(self) -> None:
        self._published.set()
        self._published = asyncio.Event()
        for ended, send in self._relays.items():
            try:
                if not ended.done() and (self._failure or not send()):
                    ended.set_result(None)
            except Exception as error:
                ended.set_exception(error)

    async def relay(self, send: Callable[[], bool]) -> None:
        """Calls `send` for each later snapshot, until that gives False or the feed has stopped."""
        if not self._failure:
            self._relays[ended := asyncio.Future[None]()] = send
            try:
                await ended
            finally:
                del self._relays[ended]

    async def wait_past(self, seen: Totals) -> None:
        """Until there is a later snapshot. Raises what stopped the feed."""
        if seen == self.snapshot.totals and not self._failure:
            await self._published.wait()
        if self._failure:
            raise self._failure


def _pace() -> tuple[float, float]:
    """A feed's rows a second, and the seconds between its frames. Under load each gets fewer and fuller frames."""
    feeds = [feed for reader in _readers.values() for feed in reader.feeds.values()]
    viewers, busy = sum(feed.viewers for feed in feeds) or 1, sum(feed.is_busy for feed in feeds) or 1
    rows = min(_ROWS_PER_SECOND / viewers, _ROWS_MADE_PER_SECOND / busy, _MOST_ROWS_PER_SECOND)
    making_seconds = min(busy / _FRAMES_MADE_PER_SECOND, _LONGEST_FRAME_SECONDS)
    sending_seconds = min(viewers / _FRAMES_PER_SECOND, _CROWDED_FRAME_SECONDS)
    return max(rows, _FEWEST_ROWS_PER_SECOND), max(FRAME_SECONDS, sending_seconds, making_seconds)


class _Turns:
    """Feeds publish one after another. Together, the last one's snapshot would be old before it is sent."""

    def __init__(self) -> None:
        self._free_at = 0.0

    async def wait(self, viewers: int) -> None:
        now = time.monotonic()
        begins_at = max(self._free_at, now)
        self._free_at = begins_at + viewers / _MOST_FRAMES_PER_SECOND
        if begins_at > now + 0.001:
            await asyncio.sleep(begins_at - now)


_turns = _Turns()


def gap_mark(gap: Gap, position: Position) -> LoggedMark:
    text = (
        "Redis lost data here, so messages may be missing."
        if gap.missed is None
        else f"{gap.missed:,} messages left the log before this view had read them."
    )
    return LoggedMark(f"gap-{position.token()}", position.sequence, Mark("dropped", text, now_us()))


class _LogReader:
    def __init__(self, tail: Tail) -> None:
        self.feeds: dict[tuple[FilterSpec, object], Feed] = {}
        self.position = tail.position
        self.task = asyncio.create_task(self._follow(tail))

    async def _follow(self, tail: Tail) -> None:
        try:
            while True:
                for item in await tail.read():
                    read = self._decode(item, tail.position)
                    self.position = read.position
                    for feed in self.feeds.values():
                        feed.offer(read)
        except Exception as error:
            # Each page subscribes again from its own position.
            for feed in self.feeds.values():
                feed.fail(error)

    def _decode(self, item: Entry | Gap, tail_position: Position) -> _Read:
        if isinstance(item, Entry):
            position = tail_position._replace(sequence=item.end)
            return _Read(position, messages_of(item), logged_mark(item), len(item.batch.data))
        position = tail_position if item.missed is None else self.position.after(item.missed)
        return _Read(position, [], gap_mark(item, position), 0)


_readers: dict[tuple[int, str], _LogReader] = {}


@asynccontextmanager
async def shared_feed(reader: BusReader, spec: FilterSpec) -> AsyncIterator[Feed]:
    message_filter = await reader.filter(spec)
    tail = await Tail.from_end(reader.log)
    key = (reader.bus.pk, reader.bus.kind)
    if key not in _readers or _readers[key].task.done():
        _readers[key] = _LogReader(tail)
    log_reader, shared_by = _readers[key], (spec, reader.access_filter.key)
    if shared_by not in log_reader.feeds:
        log_reader.feeds[shared_by] = Feed(message_filter, log_reader.position, reader.access_filter)
    feed = log_reader.feeds[shared_by]
    feed.viewers += 1
    try:
        yield feed
    finally:
        feed.viewers -= 1
        if not feed.viewers:
            log_reader.feeds.pop(shared_by).task.cancel()
        if not log_reader.feeds:
            log_reader.task.cancel()
            if _readers.get(key) is log_reader:
                del _readers[key]
