"""What a sender knows and decides. No I/O; the time is passed in."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import compress

import msgspec

from bus.certified.frames import Confirm, Data, Reason
from bus.certified.label_runs import LabelRun
from bus.subjects import Matcher, Syntax
from bus.times import SECOND_US

POLL_US = SECOND_US
# A listener that answers, and is this far behind, slows the sender. One that is away does not.
WINDOW = 20_000
_PRESENT_US = 5 * SECOND_US
_THROW_AWAY_US = 10 * SECOND_US
_RESENT_AHEAD = 4000


class Registration(msgspec.Struct):
    """What the ledger keeps of a listener."""

    # None for one that was registered beforehand, until it says what it listens to.
    patterns: list[str] | None = None
    is_named: bool = True
    # Nothing up to here is owed to it any more.
    settled: int = 0
    confirmed: int = 0
    failed: int = 0


class ListenerStatus(msgspec.Struct):
    name: str
    patterns: list[str]
    is_present: bool
    unconfirmed: int
    oldest_us: int | None
    confirmed: int
    failed: int


class _Listener:
    def __init__(self, registration: Registration, matches: Matcher | None) -> None:
        self.registration, self.matches = registration, matches
        self.pending: list[int] = []
        self.accepted = self.poll_us = self.heard_us = 0
        # While it catches up: the last that was sent again.
        self.cursor: int | None = None

    def settle(self, through: int) -> int:
        if count := bisect_right(self.pending, through):
            self.registration.settled = self.pending[count - 1]
            del self.pending[:count]
        return count


class Sender:
    def __init__(
        self, name: str, ledger_id: str, syntax: Syntax, next_sequence: int = 1, time_limit_us: int = 0
    ) -> None:
        self.name, self.ledger_id, self.next_sequence = name, ledger_id, next_sequence
        self._syntax, self._time_limit_us = syntax, time_limit_us
        self._listeners: dict[str, _Listener] = {}
        # Of each batch that is still owed to someone: its last number, and its time.
        self._batches = deque[tuple[int, int]]()
        self.has_changed = False
        self.given_up = 0
        # Messages that were owed to nobody.
        self.unheard = 0

    @property
    def registrations(self) -> dict[str, Registration]:
        return {name: each.registration for name, each in self._listeners.items()}

    @property
    def first_owed(self) -> int:
        return min(
            (each.pending[0] for each in self._listeners.values() if each.pending), default=self.next_sequence
        )

    @property
    def is_idle(self) -> bool:
        """Nothing is owed or unstored, so time alone changes nothing."""
        return not (
            self.has_changed or self._batches or any(each.pending for each in self._listeners.values())
        )

    def restore(
        self,
        registrations: dict[str, Registration],
        batches: Iterable[tuple[int, int, dict[str, list[int]]]],
        now_us: int,
    ) -> None:
        for name, registration in registrations.items():
            self._listeners[name] = _Listener(registration, self._matcher(registration.patterns))
        for last, time_us, owed in batches:
            self._batches.append((last, time_us))
            for name, sequences in owed.items():
                if listener := self._listeners.get(name):
                    listener.pending += sequences[bisect_right(sequences, listener.registration.settled) :]
        self.reconnected(now_us)

    def reconnected(self, now_us: int) -> None:
        """Nobody could be heard meanwhile."""
        for listener in self._listeners.values():
            listener.heard_us = listener.heard_us if listener.registration.is_named else now_us

    def _matcher(self, patterns: list[str] | None) -> Matcher | None:
        return None if patterns is None else self._syntax.matcher(patterns)

    def register(
        self, name: str, patterns: list[str] | None = None, *, is_named: bool = True, now_us: int = 0
    ) -> None:
        if name not in self._listeners:
            self._listeners[name] = _Listener(Registration(None, is_named, self.next_sequence - 1), None)
            self.has_changed = True
        listener = self._listeners[name]
        listener.heard_us, listener.poll_us = max(listener.heard_us, now_us), 0
        if patterns is not None and patterns != listener.registration.patterns:
            listener.registration.patterns, listener.matches, self.has_changed = (
                patterns,
                self._matcher(patterns),
                True,
            )

    def remove(self, name: str) -> int:
        """Returns how many it will never get."""
        listener = self._listeners.pop(name, None)
        self.has_changed |= listener is not None
        return len(listener.pending) if listener else 0

    def label(self, subjects: Sequence[str], now_us: int) -> tuple[Iterable[Data], dict[str, list[int]]]:
        """The labels, and what is now owed to whom. The ledger must have both before anything is sent."""
        first, distinct, owed, before = self.next_sequence, set(subjects), {}, {}
        self.next_sequence += len(subjects)
        numbers = list(range(first, self.next_sequence))
        for name, listener in self._listeners.items():
            wanted = set(filter(listener.matches, distinct)) if listener.matches else distinct
            if wanted:
                before[name] = listener.pending[-1] if listener.pending else 0
                if not listener.pending:
                    listener.poll_us = now_us + POLL_US
                    listener.heard_us = listener.heard_us if listener.registration.is_named else now_us
                is_all = len(wanted) == len(distinct)
                owed[name] = (
                    numbers if is_all else list(compress(numbers, map(wanted.__contains__, subjects)))
                )
                listener.pending += owed[name]
        if owed:
            self._batches.append((self.next_sequence - 1, now_us))
        if owed and all(each is numbers for each in owed.values()):
            return LabelRun(Data(self.name, self.ledger_id, first, before), len(numbers)), owed
        labels = [Data(self.name, self.ledger_id, number, {}) for number in numbers]
        for name, sequences in owed.items():
            previous = before[name]
            for sequence in sequences:
                labels[sequence - first].previous[name], previous = previous, sequence
        self.unheard += sum(not each.previous for each in labels)
        return labels, owed

    def on_confirm(self, confirm: Confirm, now_us: int) -> None:
        listener = self._listeners.get(confirm.sender)
        if listener is None or confirm.ledger_id != self.ledger_id:
            return
        count = listener.settle(confirm.done)
        listener.registration.confirmed += count
        self.has_changed |= count > 0
        if confirm.age_us is not None:
            self._give_up(listener, now_us - confirm.age_us)
        if count or confirm.accepted > listener.accepted:
            listener.poll_us = now_us + POLL_US
        listener.accepted, listener.heard_us = confirm.accepted, now_us
        if confirm.reason is Reason.POLLED or (confirm.reason is Reason.GAP and listener.cursor is None):
            listener.cursor = confirm.accepted

    def _give_up(self, listener: _Listener, before_us: int) -> None:
        old = bisect_right(self._batches, before_us, key=lambda batch: batch[1])
        if old and (count := listener.settle(self._batches[old - 1][0])):
            listener.registration.failed += count
            self.given_up += count
            self.has_changed = True

    def polls(self, now_us: int) -> list[str]:
        """The listeners to ask where they are. It also gives up what is past its time."""
        due = []
        for name, listener in list(self._listeners.items()):
            if self._time_limit_us:
                self._give_up(listener, now_us - self._time_limit_us)
            if (
                listener.pending
                and not listener.registration.is_named
                and now_us > listener.heard_us + _THROW_AWAY_US
            ):
                self.remove(name)
            elif listener.pending and now_us >= listener.poll_us:
                listener.poll_us = now_us + POLL_US
                due.append(name)
        first_owed = self.first_owed
        while self._batches and self._batches[0][0] < first_owed:
            self._batches.popleft()
        return due

    def resends(self) -> list[tuple[str, Data]]:
        """Labels of what is to be sent again now, in order, each with its listener."""
        found = []
        for name, listener in self._listeners.items():
            if listener.cursor is None:
                continue
            pending, had = listener.pending, bisect_right(listener.pending, listener.accepted)
            start, end = (
                max(bisect_right(pending, listener.cursor), had),
                min(had + _RESENT_AHEAD, len(pending)),
            )
            found += [
                (name, Data(self.name, self.ledger_id, pending[at], {name: pending[at - 1] if at else 0}))
                for at in range(start, end)
            ]
            listener.cursor = None if end == len(pending) else max(listener.cursor, pending[end - 1])
        return found

    def must_wait(self, now_us: int) -> bool:
        return any(
            len(each.pending) >= WINDOW and now_us < each.heard_us + _PRESENT_US
            for each in self._listeners.values()
        )

    def status(self, now_us: int) -> list[ListenerStatus]:
        """Leaves out those that listen to nothing that it has sent."""
        return [
            ListenerStatus(
                name,
                registration.patterns or [],
                now_us < each.heard_us + _PRESENT_US or not each.pending,
                len(each.pending),
                self._batches[bisect_right(self._batches, (each.pending[0], -1))][1]
                if each.pending
                else None,
                registration.confirmed,
                registration.failed,
            )
            for name, each in sorted(self._listeners.items())
            for registration in [each.registration]
            if each.pending or registration.confirmed or registration.failed or registration.patterns is None
        ]
