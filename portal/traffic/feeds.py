"""Live matches. A process reads each log once, and filters it once for all viewers with the same filter."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from bus.codecs import Decoder
from bus.limits import MIB
from bus.log import Entry, Gap, Position, Tail
from bus.log.messages import Mark, messages_of
from bus.message import Message
from bus.times import now_us
from cep.expressions import MessageExpression
from cep.filters import FilterSpec, MessageFilter
from portal.traffic.access import BusReader
from portal.traffic.pacing import select_in_slices
from portal.traffic.rows import Logged, LoggedMark, logged_mark, message_row
from portal.traffic.schemas import MessageRow

RECENT_MESSAGES = 500
_RECENT_BYTES = 4 * MIB
_RECENT_MARKS = 100
_UNFILTERED_BYTES = 32 * MIB


class Recent:
    """A match, with its rows as far as viewers have asked for them."""

    __slots__ = ("_rows", "logged")

    def __init__(self, logged: Logged) -> None:
        self.logged = logged
        self._rows: dict[tuple[str, ...], MessageRow] = {}

    def row(
        self, column_texts: tuple[str, ...], columns: Sequence[MessageExpression], decoder: Decoder
    ) -> MessageRow:
        if column_texts not in self._rows:
            self._rows[column_texts] = message_row(self.logged, decoder, columns)
        return self._rows[column_texts]


class _Read(NamedTuple):
    """What the log's reader got, decoded once for all feeds. `position` is the one after it."""

    position: Position
    messages: list[Message]
    mark: LoggedMark | None
    size_bytes: int


class Feed:
    """Running totals and the newest matches. It keeps nothing for a viewer, so none can make it grow."""

    def __init__(self, message_filter: MessageFilter, position: Position) -> None:
        self.filter = message_filter
        self.position = position
        self.viewers = self.matched = self.marked = 0
        self.marks: deque[LoggedMark] = deque(maxlen=_RECENT_MARKS)
        self._recent: deque[Recent | tuple[int, Message]] = deque()
        self._recent_bytes = 0
        # Each feed filters at its own pace, so that a slow filter delays only its own viewers.
        self._unfiltered: asyncio.Queue[_Read] = asyncio.Queue()
        self._unfiltered_bytes = self._unchecked = 0
        self._news = asyncio.Event()
        self._failure: BaseException | None = None
        self.task = asyncio.create_task(self._filter())

    def offer(self, read: _Read) -> None:
        while self._unfiltered_bytes > _UNFILTERED_BYTES:
            oldest = self._unfiltered.get_nowait()
            self._unfiltered_bytes -= oldest.size_bytes
            self._unchecked += len(oldest.messages)
        self._unfiltered_bytes += read.size_bytes
        self._unfiltered.put_nowait(read)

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
            indexes = await select_in_slices(self.filter.select, read.messages)
            self.position = read.position
            if read.mark:
                self._add_mark(read.mark)
            if indexes:
                self.matched += len(indexes)
                self._keep([(first + index, read.messages[index]) for index in indexes[-RECENT_MESSAGES:]])
                self._announce()

    def _keep(self, matches: list[tuple[int, Message]]) -> None:
        recent = self._recent
        recent.extend(matches)
        self._recent_bytes += sum(len(message.payload) for _, message in matches)
        while len(recent) > RECENT_MESSAGES or (self._recent_bytes > _RECENT_BYTES and len(recent) > 1):
            oldest = recent.popleft()
            self._recent_bytes -= len((oldest.logged if isinstance(oldest, Recent) else oldest)[1].payload)

    def newest(self, count: int) -> list[Recent]:
        """Newest first. Most matches are never shown, so they are wrapped only here."""
        found = []
        for index in range(-1, -1 - min(count, len(self._recent)), -1):
            item = self._recent[index]
            if not isinstance(item, Recent):
                item = self._recent[index] = Recent(Logged(self.position._replace(sequence=item[0]), item[1]))
            found.append(item)
        return found

    def _add_mark(self, mark: LoggedMark) -> None:
        self.marks.append(mark)
        self.marked += 1
        self._announce()

    def fail(self, error: BaseException) -> None:
        self._failure = error
        self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    async def wait(self, matched: int, marked: int, seconds: float) -> None:
        """Until the totals have passed these, or the time is up. Raises what stopped the log's reader."""
        if (matched, marked) == (self.matched, self.marked) and not self._failure:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._news.wait()
        if self._failure:
            raise self._failure


def gap_mark(gap: Gap, position: Position) -> LoggedMark:
    text = (
        "Redis lost data: earlier messages are gone."
        if gap.missed is None
        else f"{gap.missed:,} messages left the log before this view had read them."
    )
    return LoggedMark(f"gap-{position.token()}", position.sequence, Mark("dropped", text, now_us()))


class _LogReader:
    def __init__(self, tail: Tail) -> None:
        self.feeds: dict[FilterSpec, Feed] = {}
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
    log_reader = _readers[key]
    if spec not in log_reader.feeds:
        log_reader.feeds[spec] = Feed(message_filter, log_reader.position)
    feed = log_reader.feeds[spec]
    feed.viewers += 1
    try:
        yield feed
    finally:
        feed.viewers -= 1
        if not feed.viewers:
            log_reader.feeds.pop(spec).task.cancel()
        if not log_reader.feeds:
            log_reader.task.cancel()
            if _readers.get(key) is log_reader:
                del _readers[key]
