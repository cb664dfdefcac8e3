"""What a correspondent does by itself: it keeps its ledger, connects, greets, confirms and sends again."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from bus.certified.frames import Confirm, Data, Frame, Goodbye, Hello, Labels, Poll, refusal_to_label
from bus.certified.inbox import Inbox
from bus.certified.label_runs import SHORTEST_RUN, LabelRun
from bus.certified.ledger import Batch, Ledger
from bus.certified.receiver import Positions, Receiver, key_of
from bus.certified.sender import Sender
from bus.certified.settings import Certification, CertifiedError
from bus.errors import BusboardError
from bus.message import Message
from bus.subjects import SubjectError
from bus.text.counts import counted
from bus.text.durations import read_seconds
from bus.times import SECOND_US, now_us
from bus.transports.base import BusKind, Delivery, RefusedError, Transport, TransportError
from bus.transports.listener import Disconnected, Subscribed, listen

T = TypeVar("T")

logger = logging.getLogger(__name__)

# How long it waits at its start for another holder of its name, and for listeners, to speak up.
_GREETING_SECONDS = 0.3
_TICK_SECONDS = 0.1
_STORE_US = SECOND_US // 2
# So many labels are foretold at a time. Where few of them come, as many are then read one by one.
_LONGEST_RUN = 500
_NOTHING = Message("")


class Conversation:
    """CertifiedTransport adds what its user calls to send and to receive."""

    def __init__(
        self, inner: Transport, kind: BusKind, settings: Certification, patterns: Sequence[str]
    ) -> None:
        settings.check()
        if settings.file and not settings.name:
            raise CertifiedError("a ledger file belongs to a name; give one")
        if refusal := refusal_to_label(kind):
            raise CertifiedError(refusal)
        self._inner, self._syntax, self._labels, self.settings = inner, kind.syntax, Labels(kind), settings
        self.name = settings.name or f"anonymous-{secrets.token_hex(6)}"
        self._patterns, self._wanted = list(patterns), kind.syntax.matcher(patterns)
        # Positions that its user has stored elsewhere, which count where they are further than the ledger's.
        self.already_done: Positions = {}
        # Listeners that its user knows of, with their patterns. They are owed messages before they have spoken.
        self.expected: dict[str, list[str]] = {}
        self.uncertified = 0
        self.problem: str | None = None
        # Set whenever its listeners, senders, counts or problem may have changed. Its user clears it.
        self.has_news = asyncio.Event()
        self._is_resting = False
        self._tasks: list[asyncio.Task[None]] = []
        self._ledger: Ledger | None = None
        self._sending: asyncio.Task[None] | None = None

    @property
    def ledger(self) -> Ledger:
        assert self._ledger, "connect first"
        return self._ledger

    def _in_thread(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """One thread, so that the ledger is closed only after a commit whose caller was cancelled."""
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def open_ledger(self) -> None:
        settings, self._thread = self.settings, ThreadPoolExecutor(1)
        path = Path(settings.file) if settings.file else None
        self._ledger = ledger = await self._in_thread(partial(Ledger, path, self.name, sync=settings.sync))
        state, limit_us = ledger.state, round(read_seconds(settings.time_limit or 0) * SECOND_US)
        self._sender = Sender(self.name, state.ledger_id, self._syntax, state.next_sequence, limit_us)
        self._sender.restore(state.listeners, await self._in_thread(ledger.owed), now_us())
        for name in settings.listeners:
            self._sender.register(name)
        for name, patterns in self.expected.items():
            self._sender.register(name, patterns)
        done = state.done | {
            key: max(last, state.done.get(key, 0)) for key, last in self.already_done.items()
        }
        self._receiver = Receiver(self.name, done, None if settings.request_old else now_us())
        self._inbox, self._outgoing, self._stored_us = Inbox(), list[tuple[str, Frame]](), 0
        self._writing, self._has_work, self._changed = asyncio.Lock(), asyncio.Event(), asyncio.Event()
        self._failure: BaseException | None = None

    async def connect(self) -> None:
        if self._ledger is None:
            await self.open_ledger()
        if self._patterns and not self.settings.name:
            logger.warning(
                "This certified listener has no name, so it misses what is sent while it is away; give it one."
            )
        self._session, self._is_established, self._greeted = secrets.token_hex(6), False, set[str]()
        self._in_force: Sequence[str] | None = None
        self._new_patterns = asyncio.Queue[Sequence[str]]()
        self._tasks = [asyncio.create_task(self._guarded(job)) for job in (self._read(), self._work())]
        await self._until(lambda: self._in_force is not None)
        await asyncio.sleep(_GREETING_SECONDS)
        await self._until(lambda: True)
        self._is_established = True
        self._outgoing.append(("", self._hello(wants_answer=False)))
        await self._tell()
        self._end_rest()

    async def _guarded(self, job: Coroutine[Any, Any, None]) -> None:
        try:
            await job
        except Exception as error:  # whoever waits is told
            self._failure = self._failure or error
            self._changed.set()

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not (self._failure or holds()):
            self._changed.clear()
            await self._changed.wait()
        if self._failure:
            raise self._failure

    def _subscriptions(self) -> list[str]:
        return [*self._patterns, self._labels.everyone, self._labels.subject_of(self.name)]

    async def subscribe(self, patterns: Sequence[str]) -> None:
        if list(patterns) != self._patterns:
            self._patterns, self._wanted = list(patterns), self._syntax.matcher(patterns)
            self._new_patterns.put_nowait(wanted := self._subscriptions())
            await self._until(lambda: self._in_force == wanted)

    def _hello(self, *, wants_answer: bool) -> Hello:
        """Until its name is its own, it says nothing that senders would take as the holder's."""
        patterns = self._patterns if self._is_established else []
        return Hello(
            self.name, self._session, self._is_established, wants_answer, patterns, bool(self.settings.name)
        )

    async def _read(self) -> None:
        async with aclosing(listen(self._inner, self._subscriptions(), self._new_patterns.get)) as events:
            async for event in events:
                if isinstance(event, Disconnected):
                    if not self._is_established:
                        raise TransportError(event.reason)
                    self._in_force, self.problem = None, event.reason
                elif isinstance(event, Subscribed):
                    if event.denials:
                        raise CertifiedError(
                            f"{event.denials[0]}; allow that, as well as {self._labels.everyone} and all below it"
                        )
                    self._in_force, self.problem = list(event.patterns), None
                    self._sender.reconnected(now_us())
                    self._outgoing.append(("", self._hello(wants_answer=True)))
                else:
                    self._take(event)
                self._has_work.set()
                self._changed.set()

    def _take(self, delivery: Delivery) -> None:
        labels, inbox, name, present_us = self._labels, self._inbox, self.name, now_us()
        own_subject = labels.subject_of(name)
        inbox.notices += delivery.notices
        inbox.dropped.update(
            {
                f"{reason} (the certified among them come again)": count
                for reason, count in delivery.dropped.items()
            }
        )
        take, accepts, add, has_room = labels.take, self._receiver.accepts, inbox.add, not inbox.is_full
        messages, at, next_run_at = delivery.messages, 0, len(delivery.messages) if labels.in_field else 0
        while at < len(messages):
            message, at = messages[at], at + 1
            frame = take(message)
            if frame is not None and not isinstance(frame, Data):
                if message.subject in (own_subject, labels.everyone):
                    self._on_frame(frame, present_us)
            elif frame and name in frame.previous:
                if has_room and accepts(frame, key := key_of(frame)):
                    is_wanted = not frame.subject or self._wanted(frame.subject)
                    message.subject = frame.subject or message.subject
                    add(message if is_wanted else None, key, frame.sequence)
                    if next_run_at <= at <= len(messages) - SHORTEST_RUN:
                        at += (taken := self._take_run(frame, key, messages[at : at + _LONGEST_RUN]))
                        next_run_at = at + _LONGEST_RUN * (taken < _LONGEST_RUN // 8)
            elif self._wanted(message.subject) and not (frame and frame.subject):
                self._take_uncertified(message, frame)

    def _take_run(self, accepted: Data, key: str, later: list[Message]) -> int:
        """Those at their start that go on from an accepted one. Returns how many they are."""
        own = later[: LabelRun(accepted, len(later) + 1).followers_among(later)]
        for message in own:
            message.headers = ()
        self._receiver.accept_next(key, len(own))
        self._inbox.extend(own, key, accepted.sequence + 1)
        return len(own)

    def _take_uncertified(self, message: Message, label: Data | None) -> None:
        self.uncertified += 1
        if self._inbox.is_full:
            self._inbox.dropped["they were not certified, and came faster than they were taken"] += 1
        else:
            self._inbox.add(message)
        if label and label.sender not in self._greeted:
            self._greeted.add(label.sender)
            self._outgoing.append((label.sender, self._hello(wants_answer=False)))

    def _on_frame(self, frame: Hello | Goodbye | Poll | Confirm, present_us: int) -> None:
        if isinstance(frame, Confirm):
            self._sender.on_confirm(frame, present_us)
        elif isinstance(frame, Poll):
            if self._patterns:
                self._receiver.on_poll(frame)
        elif isinstance(frame, Goodbye):
            self._sender.remove(frame.sender)
        elif frame.session != self._session:
            if frame.sender == self.name and (frame.is_established, frame.session) > (
                self._is_established,
                self._session,
            ):
                raise CertifiedError(
                    f"the name {self.name!r} is in use on this bus; stop its holder, or choose another"
                )
            if frame.sender != self.name and frame.patterns:
                with suppress(SubjectError):
                    self._sender.register(
                        frame.sender, frame.patterns, is_named=frame.is_named, now_us=present_us
                    )
            if frame.sender == self.name or (frame.wants_answer and self._patterns):
                self._outgoing.append((frame.sender, self._hello(wants_answer=False)))

    async def _work(self) -> None:
        while True:
            self._is_resting = self._sender.is_idle
            with suppress(TimeoutError):
                async with asyncio.timeout(None if self._is_resting else _TICK_SECONDS):
                    await self._has_work.wait()
            self._has_work.clear()
            self._greeted = self._greeted if now_us() < self._stored_us + SECOND_US else set()
            await self._tell()
            async with self._writing:
                await self._resend()
                if now_us() > self._stored_us + _STORE_US:
                    self._stored_us = now_us()
                    if self._sender.has_changed:
                        await self._commit()
            self._changed.set()
            self.has_news.set()

    def _end_rest(self) -> None:
        if self._is_resting:
            self._is_resting = False
            self._has_work.set()

    async def _tell(self) -> None:
        labels, poll = self._labels, Poll(self.name, self._sender.ledger_id)
        frames, self._outgoing = self._outgoing, []
        frames += self._receiver.confirmations(now_us()) if self._is_established else []
        if self._in_force and self._is_established:
            frames += [(name, poll) for name in self._sender.polls(now_us())]
        await self._send(
            [
                labels.put(_NOTHING, frame, labels.subject_of(to) if to else labels.everyone)
                for to, frame in frames
            ]
        )

    async def _resend(self) -> None:
        if resends := self._sender.resends():
            await self._finish_sending()
            stored = await self._in_thread(self.ledger.messages, {label.sequence for _, label in resends})
            for _, label in resends:
                label.subject = stored[label.sequence].subject
            await self._send(
                [
                    self._labels.put(stored[label.sequence], label, self._labels.subject_of(to))
                    for to, label in resends
                ]
            )

    async def _send(self, messages: list[Message]) -> None:
        """What a lost connection does not take is asked for again."""
        try:
            if messages and self._in_force:
                await self._inner.publish(messages)
        except (TransportError, SubjectError):  # the latter for a name in a forged label
            pass
        except RefusedError as error:
            raise CertifiedError(f"certified delivery is not possible on this bus: {error}") from None

    async def _finish_sending(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending])
            self._sending = None

    def _commit(self, batch: Batch | None = None) -> asyncio.Future[None]:
        ledger, sender = self.ledger, self._sender
        state, sender.has_changed = ledger.state, False
        state.next_sequence, state.listeners, state.done = (
            sender.next_sequence,
            sender.registrations,
            self._receiver.done,
        )
        committing = self._in_thread(ledger.commit, ledger.sealed_state(), sender.first_owed, batch)
        committing.add_done_callback(self._note_failure)
        return asyncio.shield(committing)

    def _note_failure(self, committing: asyncio.Future[None]) -> None:
        self._failure = self._failure or committing.exception()
        self._changed.set()

    def _warn_of_losses(self) -> None:
        for listener in () if self.settings.file else self._sender.status(now_us()):
            if listener.unconfirmed:
                lost = counted(listener.unconfirmed, "message")
                logger.warning(
                    "%s has no ledger file, so it gives up %s that %s has not confirmed.",
                    self.name,
                    lost,
                    listener.name,
                )

    async def close(self) -> None:
        tasks, self._tasks = self._tasks, []
        try:
            if self._ledger and not self._failure:
                with suppress(BusboardError, TimeoutError):
                    async with asyncio.timeout(2), self._writing:
                        await self._finish_sending()
                        await self._commit()
                        if tasks:
                            self._outgoing += [] if self.settings.name else [("", Goodbye(self.name))]
                            await self._tell()
        finally:
            tasks += filter(None, [self._sending])
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            if ledger := self._ledger:
                self._ledger = None
                self._warn_of_losses()
                await self._in_thread(ledger.close)
                self._thread.shutdown(wait=False)
