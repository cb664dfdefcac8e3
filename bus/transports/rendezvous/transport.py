import asyncio
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from bus.codecs import decode
from bus.fields import Field, FieldType
from bus.limits import KIB
from bus.message import Message
from bus.times import now_us
from bus.transports.addresses import failure_text
from bus.transports.backlog import TOO_LARGE, Backlog
from bus.transports.base import (
    Delivery,
    Options,
    RefusedError,
    TransportError,
    check_size,
    refuse_key_and_null,
)
from bus.transports.rendezvous import advisories
from bus.transports.rendezvous.bodies import as_body
from bus.transports.rendezvous.connection import Connection
from bus.transports.rendezvous.envelopes import EMPTY_MESSAGE, HEADER_PREFIX, text_field, write_fields
from bus.transports.rendezvous.options import DEFAULT_USER, daemon_address, service_port
from bus.transports.rendezvous.session import Session
from bus.transports.rendezvous.subjects import ADVISORY_PREFIX, RENDEZVOUS_SYNTAX

_CONNECT_SECONDS = 5
_FIRST_ECHO_SECONDS = 3
_SILENCE_SECONDS = 10
_MAX_SURVEYED_SESSIONS = 2000
# More is converted in a thread, so as not to hold up the event loop.
_INLINE_MESSAGES, _INLINE_BYTES = 100, 32 * KIB
MALFORMED = "the daemon's envelope could not be read"


class RendezvousTransport:
    """With the option `advisories`, deliveries also carry what the daemons say about themselves."""

    # A daemon acknowledges nothing, and so denies nothing.
    denied: Mapping[str, str] = {}

    def __init__(self, options: Options) -> None:
        self._host, self._port = daemon_address(options.get("daemon", ""))
        self._parameters = (str(service_port(options.get("service", ""))), options.get("network", ""))
        self._user = options.get("user") or DEFAULT_USER
        self._watches_advisories = bool(options.get("advisories"))
        self._connection: Connection | None = None
        # The same, but it stays after closing.
        self._latest: Connection | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._reset()

    def _reset(self) -> None:
        # Rendezvous's own clients use the time; the random part keeps two of ours apart.
        self._session = Session(*self._parameters, self._user, f"{now_us() ^ secrets.randbits(20):X}")
        self._backlog = Backlog()
        self._patterns: list[str] = []
        self._shows_advisory = RENDEZVOUS_SYNTAX.matcher(())
        self._awaited: dict[str, asyncio.Future[Message]] = {}
        # Inboxes whose message is a place among the others, with what to do there.
        self._markers: dict[str, Callable[[], None]] = {}
        self._echoes: bool | None = None
        self._has_unconfirmed = False

    @property
    def steps(self) -> Sequence[str]:
        return self._session.steps

    @property
    def heard_us(self) -> int:
        return self._latest.heard_us if self._latest else 0

    @property
    def _address(self) -> str:
        return f"the daemon at {self._host}:{self._port}"

    @property
    def server(self) -> str:
        return f"{self._host}:{self._port} {self._parameters}"

    async def connect(self) -> None:
        self._reset()
        backlog = self._backlog
        connection = Connection(
            self._session,
            self._on_messages,
            lambda why: backlog.fail(TransportError(f"lost {self._address}: {why}")),
        )
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await asyncio.get_running_loop().create_connection(lambda: connection, self._host, self._port)
        except (OSError, UnicodeError) as error:
            raise TransportError(f"cannot connect to {self._address}: {failure_text(error)}") from None
        self._connection = self._latest = connection
        self._session.steps.insert(0, f"opened a TCP connection to {self._host}:{self._port}")
        either: list[asyncio.Future[Any]] = [connection.ready, connection.lost]
        await asyncio.wait(either, timeout=_CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not connection.ready.done():
            reason = (
                connection.lost.result()
                if connection.lost.done()
                else f"nothing came for {_CONNECT_SECONDS} s"
            )
            waiting = (
                "" if "refused" in reason else f" (Busboard was waiting for {self._session.stage.value})"
            )
            raise TransportError(f"no session with {self._address}: {reason}{waiting}")

    def _on_messages(self, messages: list[Message]) -> None:
        add, session = self._backlog.add, self._session
        if all([message.subject[0] != "_" for message in messages]):  # noqa: C419 - a list is quicker
            self._backlog.extend(messages)
            messages = []
        for message in messages:
            if message.subject.startswith(ADVISORY_PREFIX):
                self._on_advisory(message)
            elif on_marker := self._markers.pop(message.subject, None):
                on_marker()
            elif (awaited := self._awaited.pop(message.subject, None)) is None:
                add(message)
            elif not awaited.done():
                awaited.set_result(message)
        for reason, count in ((MALFORMED, session.malformed), (TOO_LARGE, session.framer.oversized)):
            if count:
                self._backlog.drop(reason, count)
        session.malformed = session.framer.oversized = 0

    def _on_advisory(self, message: Message) -> None:
        if self._shows_advisory(message.subject):
            self._backlog.add(message)
        if self._watches_advisories:
            self._backlog.advise(message)
        if loss := advisories.loss_in(message):
            if loss.dropped_for_us:
                self._backlog.drop(loss.text, loss.dropped_for_us)
            else:
                self._backlog.notice(f"{loss.text[0].upper()}{loss.text[1:]}.")

    async def subscribe(self, patterns: Sequence[str]) -> None:
        # Some daemons let > match advisories. They are messages here only for who asks for them by name.
        self._shows_advisory = RENDEZVOUS_SYNTAX.matcher(
            each for each in patterns if each.startswith(ADVISORY_PREFIX)
        )
        wanted = list(dict.fromkeys([*patterns, *(advisories.PATTERNS if self._watches_advisories else ())]))
        # Daemons differ on whether repeated listens add up, so each is sent once.
        for pattern in wanted:
            if pattern not in self._patterns:
                self._session.listen(pattern)
        for pattern in self._patterns:
            if pattern not in wanted:
                self._session.cancel(pattern)
        self._patterns = wanted
        await self._round_trip()
        if not self._tasks:
            jobs = [self._keep_alive(), *([self._survey()] if self._watches_advisories else [])]
            self._tasks = [asyncio.create_task(job) for job in jobs]

    async def receive(self) -> Delivery:
        return await self._backlog.take()

    async def catch_up(self) -> Delivery:
        if not self._echoes:
            raise TransportError(f"{self._address} does not return a message to Busboard's own inbox")
        await self._round_trip()
        return await self._backlog.take_at_once()

    async def join(self, group: str, subjects: Sequence[str], *, is_first: bool) -> str | None:
        """The first member leaves by a marker to each one's inbox."""
        backlog, inbox = self._backlog, self._session.new_inbox()
        if is_first:
            backlog.count_from_here(subjects)
        else:
            self._markers[inbox] = lambda: backlog.count_from_here(backlog.counted.union(subjects))
        return inbox

    async def leave(self, others: Sequence[str] = ()) -> bool:
        """Markers to ourselves before and after theirs show whether a message came between."""
        backlog, places = self._backlog, []

        def on_marker() -> None:
            backlog.count_from_here(())
            places.append(backlog.waiting)

        if others:
            before, after = self._session.new_inbox(), self._session.new_inbox()
            self._markers |= {before: on_marker, after: on_marker}
            for inbox in (before, *others, after):
                self._session.publish(inbox, EMPTY_MESSAGE)
            await self._round_trip()
        backlog.count_from_here(())
        return len(places) == 2 and places[0] == places[1]

    def check(self, message: Message) -> None:
        self._body(message)

    def _body(self, message: Message) -> bytes:
        RENDEZVOUS_SYNTAX.check_subject(message.subject)
        if message.reply is not None:
            RENDEZVOUS_SYNTAX.check_subject(message.reply)
        for name, _ in message.headers:
            if not name.startswith(HEADER_PREFIX):
                raise RefusedError(
                    f"the message on {message.subject!r} has the header {name!r}, and Rendezvous "
                    "has no headers; make it a field, or remove it"
                )
        refuse_key_and_null(message, "Rendezvous")
        check_size(message)
        return as_body(message.payload)

    async def publish(self, messages: Sequence[Message]) -> None:
        if len(messages) > _INLINE_MESSAGES or sum(len(each.payload) for each in messages) > _INLINE_BYTES:
            bodies = await asyncio.to_thread(lambda: list(map(self._body, messages)))
        else:
            bodies = list(map(self._body, messages))
        if self._echoes is None:
            # Behind the messages, a late echo would pass for a daemon that never echoes.
            await self._round_trip()
        for message, body in zip(messages, bodies, strict=True):
            self._session.publish(message.subject, body, message.reply)
        await self._round_trip()
        self._has_unconfirmed = not self._echoes

    async def request(self, message: Message, seconds: float) -> Message | None:
        """Publishes with a new inbox as the reply subject. None if no reply comes in time."""
        inbox = self._session.new_inbox()
        self._session.publish(message.subject, self._body(message), inbox)
        return await self._wait_for(inbox, seconds)

    async def _wait_for(self, inbox: str, seconds: float) -> Message | None:
        connection = self._connection
        assert connection is not None, "connect first"
        arrival = self._awaited[inbox] = asyncio.get_running_loop().create_future()
        either: list[asyncio.Future[Any]] = [arrival, connection.lost]
        try:
            await connection.drain(_SILENCE_SECONDS)
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            # It stays in `_awaited`, so that a late arrival is not taken for traffic.
            arrival.cancel()
        if connection.lost.done() and arrival.cancelled():
            raise TransportError(f"lost {self._address}: {connection.lost.result()}")
        return None if arrival.cancelled() else arrival.result()

    async def _round_trip(self) -> None:
        """The protocol acknowledges nothing; but once a message to our own inbox is back, all before it is done."""
        assert self._connection is not None, "connect first"
        inbox = self._session.new_inbox()
        if self._echoes is False:
            await self._wait_for(inbox, 0)
            del self._awaited[inbox]
            return
        self._session.publish(inbox, EMPTY_MESSAGE)
        has_echoed = (
            await self._wait_for(inbox, _SILENCE_SECONDS if self._echoes else _FIRST_ECHO_SECONDS) is not None
        )
        if self._echoes is None:
            self._echoes = has_echoed
            outcome = (
                "came back" if has_echoed else "did not come back, so nothing that is sent can be confirmed"
            )
            self._session.steps.append(f"a message to Busboard's own inbox {outcome}")
        elif not has_echoed:
            self._connection.abort("it stopped answering")
            raise TransportError(f"lost {self._address}: it stopped answering")

    async def _keep_alive(self) -> None:
        with suppress(TransportError):  # `receive` raises it
            while self._connection and self._echoes:
                await asyncio.sleep(_SILENCE_SECONDS)
                if time.monotonic() - self._connection.last_heard >= _SILENCE_SECONDS:
                    await self._round_trip()

    async def _survey(self) -> None:
        """Advisories tell only of changes, so the daemon is asked who is listening already."""
        with suppress(TransportError):
            sessions = [
                field.value
                for field in await self._ask_daemon(what="sessions")
                if isinstance(field.value, str)
            ]
            for session in sessions[:_MAX_SURVEYED_SESSIONS]:
                fields = await self._ask_daemon(what="subscriptions", session=session)
                user = next((str(field.value) for field in fields if field.name == "user"), "")
                patterns = [field.value for field in fields if field.type is FieldType.SUBJECT]
                for advisory in advisories.as_if_announced(session, user, patterns, now_us()):
                    self._backlog.advise(advisory)

    async def _ask_daemon(self, **question: str) -> list[Field]:
        body = write_fields(*(text_field(name, text) for name, text in {"op": "get", **question}.items()))
        answer = await self.request(
            Message(f"_INBOX.{self._session.host_id}.DAEMON", body), _FIRST_ECHO_SECONDS
        )
        return decode(answer.payload).fields if answer else []

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        connection, self._connection, self._tasks = self._connection, None, []
        if connection:
            try:
                if self._has_unconfirmed:
                    await connection.finish(_FIRST_ECHO_SECONDS)
            finally:
                connection.close()
