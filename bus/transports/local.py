"""The built-in bus: a short log in Busboard's own Redis, which every subscriber follows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from bus.log import REST_MS, Entry, Gap, Tail
from bus.log.messages import envelopes_of, message_batches, messages_of
from bus.log.wire import wire_log
from bus.message import Message
from bus.redis.client import REDIS_FAILURES, open_redis
from bus.subjects import DOTTED
from bus.times import now_us
from bus.transports.backlog import TOO_SLOW
from bus.transports.base import BusKind, Delivery, Options, TransportError, check_size
from bus.transports.capabilities import Handover


@contextmanager
def _as_transport_error() -> Iterator[None]:
    try:
        yield
    except REDIS_FAILURES as error:
        raise TransportError(f"Busboard's Redis failed: {error}") from error


class LocalTransport:
    denied: Mapping[str, str] = {}
    steps: Sequence[str] = ()

    def __init__(self, options: Options) -> None:
        self._log = wire_log(open_redis(options["redis_url"]), options["name"])
        self.server = options["name"]
        self._tail: Tail | None = None
        # Kept here, so that a cancelled `receive` loses nothing.
        self._unread: list[Entry | Gap] = []
        self._patterns: Sequence[str] = ()
        self._wanted = DOTTED.matcher(())
        self._heard_us = 0

    @property
    def heard_us(self) -> int:
        return now_us() if self._tail and self._tail.is_resting else self._heard_us

    async def connect(self) -> None:
        with _as_transport_error():
            await self._log.extent()
        self._heard_us = now_us()

    async def subscribe(self, patterns: Sequence[str]) -> None:
        self._patterns, self._wanted = patterns, DOTTED.matcher(patterns)
        # After a lost connection the old tail goes on, so that a restart of Redis loses nothing.
        if self._tail is None:
            with _as_transport_error():
                self._tail = await Tail.from_end(self._log)

    async def receive(self) -> Delivery:
        assert self._tail is not None, "subscribe first"
        while True:
            if not self._unread:
                with _as_transport_error():
                    self._unread += await self._tail.read(REST_MS)
            if len(self._unread) > 1:
                # What has been read is handed over first; the next read meets the failure again.
                with suppress(*REDIS_FAILURES):
                    await self._read_to_end(self._tail)
            if any(delivery := self._take()):
                return delivery

    async def catch_up(self) -> Delivery:
        assert self._tail is not None, "subscribe first"
        with _as_transport_error():
            await self._read_to_end(self._tail)
        identities = [
            b"%d" % sequence
            for item in self._unread
            if isinstance(item, Entry)
            for sequence, envelope in enumerate(envelopes_of(item), item.first)
            if self._wanted(envelope.subject)
        ]
        return self._take()._replace(identities=identities)

    async def join(self, group: str, subjects: Sequence[str], *, is_first: bool) -> str | None:
        """Its messages are numbered, so no two are equal."""
        return None

    async def leave(self, others: Sequence[str] = ()) -> bool:
        return True

    async def _read_to_end(self, tail: Tail) -> None:
        """One read gives only a few entries."""
        end = (await self._log.extent()).end
        while tail.position.sequence < end and (more := await tail.read()):
            self._unread += more

    def _take(self) -> Delivery:
        items, self._unread = self._unread, []
        messages: list[Message] = []
        notices: list[str] = []
        missed = 0
        for item in items:
            if not isinstance(item, Gap):
                messages += messages_of(item)
            elif item.missed is None:
                notices.append("Redis lost data; messages sent just before may be missing")
            else:
                missed += item.missed
        if DOTTED.everything not in self._patterns:
            messages = [message for message in messages if self._wanted(message.subject)]
        received_us = self._heard_us = now_us()
        for message in messages:
            message.time_us = received_us
        return Delivery(messages, {TOO_SLOW: missed} if missed else {}, notices)

    def check(self, message: Message) -> None:
        DOTTED.check_subject(message.subject)
        if message.reply is not None:
            DOTTED.check_subject(message.reply)
        check_size(message)

    async def publish(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self.check(message)
        sent_us = now_us()
        batches = [batch._replace(watermark_us=sent_us) for batch in message_batches(list(messages))]
        with _as_transport_error():
            await (self._log.append(batches) if batches else self._log.redis.ping())

    async def close(self) -> None:
        await self._log.redis.connection_pool.disconnect()


LOCAL = BusKind(
    "local", "Local (built in)", DOTTED, LocalTransport, is_built_in=True, has_keys=True, handover=Handover()
)
