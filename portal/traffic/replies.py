"""Which requests a message may answer, as far as a bus's log tells. Only roles with masks on subjects need it."""

import asyncio
from collections import OrderedDict

from bus.control import inbox_root
from bus.correlation import correlation_of
from bus.log import Log, Position
from bus.log.messages import mark_of, messages_of
from bus.message import Message
from bus.subjects import Syntax
from bus.times import SECOND_US

# For so long after a part of the traffic that is not known, any message may answer a request in that part.
REPLY_WITHIN_US = 60 * SECOND_US
_MOST_REPLY_SUBJECTS = 100_000
_MOST_REQUEST_SUBJECTS = 50
_MOST_GAPS = 1000


class ReplyIndex:
    def __init__(self, syntax: Syntax, log: Log) -> None:
        self._log = log
        self._inboxes = inbox_root(syntax)
        # By reply subject, the least recently named first: when that was, and the subjects of its requests.
        self._requests: OrderedDict[str, tuple[int, set[str]]] = OrderedDict()
        # From when every request is known, but for the times that `_gaps` enclose.
        self._since_us: int | None = None
        self._gaps: list[tuple[int, int]] = []
        self._latest_us = 0
        self._position: Position | None = None
        self._reading = asyncio.Lock()

    async def catch_up(self) -> None:
        async with self._reading:
            extent, position = await self._log.extent(), self._position
            is_broken = False
            if (
                position is None
                or position != extent.position(position.sequence)
                or position.sequence > extent.end
            ):
                position, self._since_us = extent.position(extent.generation_start), None
                is_broken = position.sequence > 1
            async for entry in self._log.forward(position.sequence, extent.end):
                mark = mark_of(entry)
                is_broken |= entry.first > position.sequence or bool(mark and mark.kind != "notice")
                if messages := messages_of(entry):
                    self.add(messages, after_gap=is_broken)
                    self._position = position = extent.position(entry.end)
                    is_broken = False
                await asyncio.sleep(0)

    def add(self, messages: list[Message], *, after_gap: bool = False) -> None:
        first_us = messages[0].time_us
        if self._since_us is None:
            self._since_us = first_us + REPLY_WITHIN_US if after_gap else first_us - SECOND_US
        elif after_gap:
            self._gaps.append((self._latest_us, first_us + REPLY_WITHIN_US))
        self._latest_us = messages[-1].time_us
        for message in messages:
            if message.reply:
                _, subjects = self._requests.pop(message.reply, (0, set[str]()))
                if len(subjects) <= _MOST_REQUEST_SUBJECTS:
                    subjects.add(message.subject)
                self._requests[message.reply] = message.time_us, subjects
        while len(self._requests) > _MOST_REPLY_SUBJECTS:
            self._since_us = max(self._since_us, self._requests.popitem(last=False)[1][0] + REPLY_WITHIN_US)
        while len(self._gaps) > _MOST_GAPS:
            self._since_us = max(self._since_us, self._gaps.pop(0)[1])

    def subjects_behind(self, message: Message) -> list[str] | None:
        """Its own, those of the requests that it may answer, and so on back. None if one cannot be known."""
        time_us = message.time_us
        if self._since_us is None or time_us < self._since_us:
            return None
        if any(start < time_us < end for start, end in self._gaps):
            return None
        if message.subject not in self._requests and looks_like_a_reply(message):
            return None
        found = [message.subject]
        for subject in found:
            if known := self._requests.get(subject):
                found += known[1].difference(found)
            if len(found) > _MOST_REQUEST_SUBJECTS or (not known and subject.startswith(self._inboxes)):
                return None
        return found


def looks_like_a_reply(message: Message) -> bool:
    return not message.reply and any(correlation_of(message))
