"""What has arrived in order, until its user is done with it."""

from collections import Counter

from bus.certified.receiver import Positions
from bus.limits import MIB
from bus.message import Message
from bus.transports.base import Delivery

_MOST_WAITING, _MOST_WAITING_BYTES = 50_000, 64 * MIB
_MOST_AT_ONCE = 5000

# No message, for one that was certified to this name on a subject that it does not listen to. No key, for
# one that is not certified.
Arrival = tuple[Message | None, str, int]


class Inbox:
    def __init__(self) -> None:
        self._waiting: list[Arrival] = []
        self._given: list[Arrival] = []
        self._bytes = 0
        self.dropped = Counter[str]()
        self.notices: list[str] = []

    @property
    def has_news(self) -> bool:
        return bool(self._waiting or self.dropped or self.notices)

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _MOST_WAITING or self._bytes > _MOST_WAITING_BYTES

    def add(self, message: Message | None, key: str = "", sequence: int = 0) -> None:
        self._waiting.append((message, key, sequence))
        self._bytes += len(message.payload) if message else 0

    def give(self) -> Delivery:
        self._given, self._waiting = self._waiting[:_MOST_AT_ONCE], self._waiting[_MOST_AT_ONCE:]
        messages = [message for message, _, _ in self._given if message]
        self._bytes -= sum([len(each.payload) for each in messages])
        delivery, self.dropped, self.notices = Delivery(messages, self.dropped, self.notices), Counter(), []
        return delivery

    def _through(self, count: int | None) -> int:
        places = (
            [index for index, (message, _, _) in enumerate(self._given) if message]
            if count is not None
            else []
        )
        return places[count] if count is not None and count < len(places) else len(self._given)

    def reached(self, count: int | None = None) -> Positions:
        """With the first `count` messages that were last given, or all."""
        return {key: sequence for _, key, sequence in self._given[: self._through(count)] if key}

    def take_back_after(self, count: int | None) -> None:
        rest, self._given = self._given[self._through(count) :], []
        self._waiting[:0] = rest
        self._bytes += sum(len(message.payload) for message, _, _ in rest if message)
