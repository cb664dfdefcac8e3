"""Live matches. A process reads each log once, and filters it once for all viewers with the same filter."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from bus.limits import MIB
from bus.log import Entry, Gap, Position, Tail
from bus.log.messages import Mark, messages_of
from bus.message import Message
from bus.times import now_us
from cep.expressions import MessageExpression
from cep.filters import FilterSpec, MessageFilter
from portal.traffic.access import BusReader
from portal.traffic.rows import Logged, LoggedMark, logged_mark, message_row
from portal.traffic.schemas import MessageRow

RECENT_MESSAGES = 500
_RECENT_BYTES = 4 * MIB
_RECENT_MARKS = 100


class Recent:
    """A match, with its rows as far as viewers have asked for them."""

    __slots__ = ("_rows", "logged")

    def __init__(self, logged: Logged) -> None:
        self.logged = logged
        self._rows: dict[tuple[str, ...], MessageRow] = {}

    def row(self, column_texts: tuple[str, ...], columns: Sequence[MessageExpression]) -> MessageRow:
        if column_texts not in self._rows:
            self._rows[column_texts] = message_row(self.logged, columns)
        return self._rows[column_texts]


class Feed:
    """Running totals and the newest matches. It keeps nothing for any one viewer, so none can make it grow."""

    def __init__(self, message_filter: MessageFilter, position: Position) -> None:
        self.filter = message_filter
        self.position = position
        self.viewers = self.matched = self.marked = 0
        self.marks: deque[LoggedMark] = deque(maxlen=_RECENT_MARKS)
        self._recent: deque[Recent | tuple[int, Message]] = deque()
        self._recent_bytes = 0
        self._news = asyncio.Event()
        self._failure: BaseException | None = None

    def add(self, entry: Entry, messages: list[Message], position: Position) -> None:
        self.position = position
        if mark := logged_mark(entry):
            self.add_mark(mark)
        indexes = self.filter.select(messages)
        if indexes:
            self.matched += len(indexes)
            self._keep([(entry.first + index, messages[index]) for index in indexes[-RECENT_MESSAGES:]])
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

    def add_mark(self, mark: LoggedMark) -> None:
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
                    await self._hand_out(item, tail.position)
        except Exception as error:
            # Each page subscribes again from its own position.
            for feed in self.feeds.values():
                feed.fail(error)

    async def _hand_out(self, item: Entry | Gap, tail_position: Position) -> None:
        if isinstance(item, Gap):
            missed = item.missed
            self.position = tail_position if missed is None else self.position.after(missed)
            for feed in self.feeds.values():
                feed.position = self.position
                feed.add_mark(gap_mark(item, self.position))
            return
        self.position = tail_position._replace(sequence=item.end)
        messages, position = messages_of(item), self.position
        for feed in list(self.feeds.values()):
            feed.add(item, messages, position)
            await asyncio.sleep(0)


_readers: dict[tuple[int, str], _LogReader] = {}


@asynccontextmanager
async def shared_feed(reader: BusReader, spec: FilterSpec) -> AsyncIterator[Feed]:
    message_filter = reader.filter(spec)
    tail = await Tail.from_end(reader.log)
    key = (reader.bus.pk, reader.bus.kind)
    if key not in _readers or _readers[key].task.done():
        _readers[key] = _LogReader(tail)
    log_reader = _readers[key]
    feed = log_reader.feeds.setdefault(spec, Feed(message_filter, log_reader.position))
    feed.viewers += 1
    try:
        yield feed
    finally:
        feed.viewers -= 1
        if not feed.viewers:
            del log_reader.feeds[spec]
        if not log_reader.feeds:
            log_reader.task.cancel()
            if _readers.get(key) is log_reader:
                del _readers[key]
