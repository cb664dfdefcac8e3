"""The read-only part of JetStream's API. Messages are fetched one by one, so no consumer is involved."""

import asyncio
import secrets
from datetime import datetime
from itertools import count
from typing import NamedTuple, TypeVar

import msgspec

from bus.errors import BusboardError
from bus.limits import MIB
from bus.message import Message
from bus.times import from_datetime
from bus.transports.base import Options, TransportError
from bus.transports.nats.own_requests import CLIENT_NAME, INBOX_PREFIX, request_body
from bus.transports.nats.parser import STATUS_HEADER, parse_headers
from bus.transports.nats.transport import NatsTransport

T = TypeVar("T")

_ANSWER_SECONDS = 10
# A server without JetStream may still pass a request on to one that has it. If none has, a subscriber
# to ">", such as the bridge, keeps the server from saying that nobody answers.
_RELAYED_ANSWER_SECONDS = 2
# Half of what a server buffers for a client by default before it cuts it off.
_IN_FLIGHT_BYTES = 32 * MIB
_NO_MESSAGE, _NO_STREAM = 10037, 10059
_NO_JETSTREAM = "this NATS server has no JetStream; it needs `jetstream {}` in its configuration"


class JetStreamError(BusboardError):
    """A refusal, which asking again will not change."""


class NoStreamError(JetStreamError):
    pass


class StreamConfig(msgspec.Struct):
    name: str
    retention: str
    subjects: list[str] = []


class StreamState(msgspec.Struct):
    messages: int
    bytes: int
    first_seq: int
    first_ts: datetime
    last_seq: int
    last_ts: datetime


class StreamInfo(msgspec.Struct):
    config: StreamConfig
    created: datetime
    state: StreamState


class Stored(NamedTuple):
    sequence: int
    message: Message


class _Failure(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class _StoredMessage(msgspec.Struct):
    subject: str
    seq: int
    time: datetime
    hdrs: bytes = b""
    data: bytes = b""


class _Answer(msgspec.Struct):
    error: _Failure | None = None
    message: _StoredMessage | None = None
    streams: list[StreamInfo] | None = None
    total: int = 0


class _Connection(NatsTransport):
    """Hands each reply to the request that waits for it."""

    client_name = CLIENT_NAME
    may_overlap = False

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._inbox = f"{INBOX_PREFIX}{secrets.token_hex(8)}"
        self._numbers = count()
        self._waiting: dict[str, tuple[str, asyncio.Future[Message | JetStreamError]]] = {}

    @property
    def is_open(self) -> bool:
        return self._client.is_connected

    @property
    def is_asking(self) -> bool:
        return bool(self._waiting)

    async def open(self) -> None:
        await self.connect()
        await self.subscribe([f"{self._inbox}.*"])
        if self.denied:
            raise JetStreamError(f"the bus's NATS user may not subscribe to {INBOX_PREFIX}>; allow that")
        self._slots = asyncio.Semaphore(max(_IN_FLIGHT_BYTES // max(self._client.max_payload, MIB), 1))

    async def request(self, subject: str, body: bytes) -> bytes:
        reply = f"{self._inbox}.{next(self._numbers)}"
        seconds = _ANSWER_SECONDS if self._client.has_jetstream else _RELAYED_ANSWER_SECONDS
        async with self._slots:
            answered: asyncio.Future[Message | JetStreamError] = asyncio.Future()
            self._waiting[reply] = subject, answered
            try:
                with self._as_transport_error():
                    await self._client.publish(subject, body, reply)
                await asyncio.wait([answered], timeout=seconds)
            finally:
                del self._waiting[reply]
        answer = answered.result() if answered.done() else None
        if isinstance(answer, JetStreamError):
            raise answer
        if answer and (STATUS_HEADER, "503") not in answer.headers:
            return answer.payload
        if self.is_open and not self._client.has_jetstream:
            raise JetStreamError(_NO_JETSTREAM)
        raise TransportError(f"JetStream did not answer {subject}; check the NATS server")

    def _on_messages(self, messages: list[Message]) -> None:
        for message in messages:
            if (waiting := self._waiting.get(message.subject)) and not waiting[1].done():
                waiting[1].set_result(message)

    def _on_violation(self, action: str, subject: str) -> None:
        if action != "publish":
            super()._on_violation(action, subject)
            return
        for asked, answered in self._waiting.values():
            if asked.lower() == subject and not answered.done():
                answered.set_result(
                    JetStreamError(f"the bus's NATS user may not publish to {asked}; allow that")
                )


class JetStream:
    """Connects when it is first asked, again after a failure, and hangs up when it has been idle."""

    def __init__(self, options: Options, idle_seconds: float = 60) -> None:
        self._options = options
        self._idle_seconds = idle_seconds
        self._connecting: asyncio.Task[_Connection] | None = None
        self._keeping: asyncio.Task[None] | None = None
        self._used = asyncio.Event()

    async def streams(self) -> list[StreamInfo]:
        found: list[StreamInfo] = []
        while True:
            page = _read(await self._ask("LIST", offset=len(found)))
            found += page.streams or []
            if not page.streams or len(found) >= page.total:
                return found

    async def stream(self, name: str) -> StreamInfo:
        content = await self._ask(f"INFO.{_checked(name)}")
        _read(content, name)
        return _decode(content, StreamInfo)

    async def next_message(self, stream: str, sequence: int) -> Stored | None:
        """The first message that the stream holds at this sequence number or after it."""
        content = await self._ask(f"MSG.GET.{_checked(stream)}", seq=max(sequence, 1), next_by_subj=">")
        if (stored := _read(content, stream).message) is None:
            return None
        headers = parse_headers(stored.hdrs) if stored.hdrs else ()
        message = Message(stored.subject, stored.data, from_datetime(stored.time), headers=headers)
        return Stored(stored.seq, message)

    async def _ask(self, operation: str, **body: int | str) -> bytes:
        self._used.set()
        if self._connecting is None or _has_failed(self._connecting):
            self._connecting = asyncio.create_task(self._connect())
        # Shielded, since other requests wait for the same attempt.
        connection = await asyncio.shield(self._connecting)
        return await connection.request(f"$JS.API.STREAM.{operation}", request_body(body))

    async def _connect(self) -> _Connection:
        connection = _Connection(self._options)
        try:
            await connection.open()
        except BaseException:
            await connection.close()
            raise
        if self._keeping:
            self._keeping.cancel()
        self._keeping = asyncio.create_task(self._keep_while_used(connection))
        return connection

    async def _keep_while_used(self, connection: _Connection) -> None:
        try:
            while self._used.is_set() or connection.is_asking:
                self._used.clear()
                await asyncio.sleep(self._idle_seconds)
            self._connecting = None
        finally:
            await connection.close()


def _has_failed(connecting: asyncio.Task[_Connection]) -> bool:
    return connecting.done() and (connecting.exception() is not None or not connecting.result().is_open)


def _checked(name: str) -> str:
    """The name becomes one token of a subject."""
    if not 0 < len(name) <= 255 or not name.isprintable() or any(sign in name for sign in " .*>"):
        raise NoStreamError(f"{name[:80]!r} is not a stream's name; take one from the list of streams")
    return name


def _decode(content: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise JetStreamError(
            f"the answer is not JetStream's ({error}); check who answers $JS.API.>"
        ) from None


def _read(content: bytes, stream: str = "") -> _Answer:
    answer = _decode(content, _Answer)
    if answer.error is None or answer.error.err_code == _NO_MESSAGE:
        return answer
    if answer.error.err_code == _NO_STREAM:
        raise NoStreamError(f"there is no stream {stream[:80]!r}; take one from the list of streams")
    raise JetStreamError(f"the NATS server answered: {answer.error.description}")
