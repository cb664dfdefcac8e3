"""Reading a stream that removes what is acknowledged, with no consumer.

A consumer would take a work queue's jobs, or make an interest stream keep messages. So new messages are heard on their
subject, before any worker can remove them, and those from before are fetched by number, as far as they are still there.
What is heard has no number: a batch's place is the stream's last number at the time when the batch was cut.
"""

import asyncio
import time
import zlib
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import suppress

from nats.aio.client import Client
from nats.aio.msg import Msg

from bus.certified.settings import CertifiedError
from bus.limits import MIB
from bus.log.messages import message_size
from bus.message import Message
from bus.subjects import DOTTED
from bus.times import now_us
from bus.transports.base import Options, TransportError
from bus.transports.capabilities import Fetched, Place
from bus.transports.nats.jetstream import JetStream

_AT_ONCE = 500
_ANSWER_SECONDS = 10
_MOST_HEARD_BYTES = 64 * MIB
# A stream and its subject's subscribers get a message within this time of each other, in either order.
_SETTLE_SECONDS = 0.01
# A new subscription has also reached the other servers of a cluster.
_FIRST_SETTLE_SECONDS = 0.1
_TRIES_FOR_A_LULL = 5
_IDLE_SECONDS = 5
_MOST_IDS = 200_000


def _checksum(message: Message) -> int:
    return zlib.crc32(message.payload, zlib.crc32(message.subject.encode(errors="replace")))


class Tap:
    def __init__(self, client: Client, options: Options, stream: str, pattern: str) -> None:
        self._client, self._stream, self._pattern = client, stream, pattern
        self._stored = JetStream(options, idle_seconds=1)
        self._heard: list[Message] = []
        self._heard_bytes, self._has_news = 0, asyncio.Event()
        # When each id was heard. The stream drops a publisher's second try, and so must this.
        self._ids: dict[str, float] = {}
        self._window_seconds = 0.0

    async def read(self, place: Place | None, *, request_old: bool) -> AsyncGenerator[Fetched]:
        before = await self._last_sequence()
        self._subscription = await self._client.subscribe(self._pattern, cb=self._hear)
        await asyncio.sleep(_FIRST_SETTLE_SECONDS)
        cut = await self._cut(before)
        start = place or Place(0 if request_old else before)
        async for batch in self._catch_up(start, before, cut, counts_gaps=place is not None):
            yield batch
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if cut.place.overlap else _IDLE_SECONDS):
                    await self._has_news.wait()
            earlier, cut = cut, await self._cut(cut.place.sequence)
            if cut.place.sequence < earlier.place.sequence:
                raise TransportError(f"stream {self._stream} was made anew; it is read from its start")
            if cut.messages or cut.place != earlier.place:
                yield cut

    async def _hear(self, got: Msg) -> None:
        headers = got.headers or {}
        if identity := headers.get("Nats-Msg-Id"):
            now, ids = time.monotonic(), self._ids
            if identity in ids and now < ids[identity] + self._window_seconds:
                return
            ids[identity] = now
            if len(ids) > _MOST_IDS:
                self._ids = dict(list(ids.items())[_MOST_IDS // 2 :])
        message = Message(got.subject, got.data, now_us(), headers=tuple(headers.items()))
        self._heard_bytes += message_size(message)
        if self._heard_bytes <= _MOST_HEARD_BYTES:
            self._heard.append(message)
        self._has_news.set()

    async def _last_sequence(self) -> int:
        info = await self._client.jetstream(timeout=_ANSWER_SECONDS).stream_info(self._stream)
        self._window_seconds = info.config.duplicate_window
        return info.state.last_seq

    async def _cut(self, earlier: int) -> Fetched:
        """All that was heard. Those that came while the stream was asked may lie on either side of its answer."""
        for _ in range(_TRIES_FOR_A_LULL):
            settled = len(self._heard)
            await asyncio.sleep(_SETTLE_SECONDS)
            last = await self._last_sequence()
            await asyncio.sleep(_SETTLE_SECONDS)
            await self._client.flush()
            while self._subscription.pending_msgs:  # noqa: ASYNC110
                await asyncio.sleep(0)
            if settled == len(self._heard):
                break
        if "permissions violation" in (problem := str(self._client.last_error or "")).lower():
            raise CertifiedError(f"the bus's NATS user may not subscribe to {self._pattern}; allow that")
        if problem or self._heard_bytes > _MOST_HEARD_BYTES:
            raise TransportError(
                f"{problem or 'messages came faster than they were taken'}; they are fetched from the stream"
            )
        heard, self._heard, self._heard_bytes = self._heard, [], 0
        self._has_news.clear()
        # Where the stream has grown by less than was heard, it is still storing the rest.
        certain = min(settled, max(last - earlier, 0))
        return Fetched(heard, Place(last, list(map(_checksum, heard[certain:]))))

    async def _catch_up(
        self, start: Place, before: int, cut: Fetched, *, counts_gaps: bool
    ) -> AsyncGenerator[Fetched]:
        """Through the first cut. What was stored after `before` may have been heard too, so it joins the cut."""
        is_wanted, heard, had = (
            DOTTED.matcher([self._pattern]),
            Counter(map(_checksum, cut.messages)),
            list(start.overlap),
        )
        done, messages, missed = start.sequence, list[Message](), 0
        while done < cut.place.sequence:
            stored = await self._stored.next_message(self._stream, done + 1)
            found = stored.sequence if stored else cut.place.sequence + 1
            missed += max(min(found - 1, before) - done, 0) * counts_gaps
            done = found
            if stored and done <= cut.place.sequence and is_wanted(stored.message.subject):
                if (checksum := _checksum(stored.message)) in had:
                    del had[: had.index(checksum) + 1]
                elif done > before and heard[checksum]:
                    heard[checksum] -= 1
                else:
                    had = []
                    messages.append(stored.message)
            if len(messages) >= _AT_ONCE and done <= before:
                yield Fetched(messages, Place(done), missed)
                messages, missed = [], 0
        yield Fetched(messages + cut.messages, cut.place, missed)
