"""A correspondent: a transport around another, which keeps a ledger and reconnects by itself."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import cast

from bus.certified.conversation import Conversation
from bus.certified.frames import Data
from bus.certified.label_runs import SHORTEST_RUN, LabelRun, with_labels
from bus.certified.ledger import Batch
from bus.certified.receiver import Positions
from bus.certified.sender import ListenerStatus
from bus.certified.settings import Certification
from bus.message import Message
from bus.times import now_us
from bus.transports.base import BusKind, Delivery, Transport

# Stands for the largest label when a message is checked.
_ROOM = {"x" * 500: 0}
# A batch of so many goes out while the next is being stored.
_SENT_BEHIND = 500


class CertifiedTransport(Conversation):
    """`publish` returns once the ledger has the messages. Each `receive` confirms the delivery before it."""

    def __init__(
        self, inner: Transport, kind: BusKind, settings: Certification, patterns: Sequence[str] = ()
    ) -> None:
        """With `patterns` given here, what senders send again at its first greeting finds it listening."""
        super().__init__(inner, kind, settings, patterns)
        # The mark for the next `publish`, where someone else makes that call.
        self.next_mark: bytes | None = None
        self._largest_checked = -1

    @property
    def denied(self) -> Mapping[str, str]:
        return self._inner.denied

    @property
    def steps(self) -> Sequence[str]:
        return self._inner.steps

    def check(self, message: Message) -> None:
        """A label is tried only on a message that is larger than any before."""
        size = len(message.payload) + len(message.subject)
        if size <= self._largest_checked and not message.headers:
            self._inner.check(message)
        else:
            self._inner.check(self._labels.put(message, Data(self.name, "", 0, _ROOM, message.subject)))
            self._largest_checked = max(size, self._largest_checked)

    async def publish(
        self, messages: Sequence[Message], mark: bytes | None = None, *, checked: bool = False
    ) -> None:
        """`mark` is stored in the same commit, and found in `ledger.state.mark` after a crash."""
        for message in () if checked else self._worth_checking(messages):
            self.check(message)
        await self._publish(messages, mark)

    def _worth_checking(self, messages: Sequence[Message]) -> Iterable[Message]:
        """Where a payload is only bytes and travels alone, the largest of each address stands for all."""
        if self._labels.in_field or [
            each for each in messages if each.headers or each.key is not None or each.is_null
        ]:
            return messages
        if len({each.subject for each in messages}) == len({each.reply for each in messages}) == 1:
            sizes = [len(each.payload) for each in messages]
            return [messages[sizes.index(max(sizes))]]
        by_size = sorted(messages, key=lambda each: len(each.payload))
        return dict(zip(map(attrgetter("subject", "reply"), by_size), by_size, strict=True)).values()

    async def queue(self, batches: Iterable[list[Message]]) -> None:
        """Stores checked messages for `publish_queued`, which may be a later holder's."""
        await self._in_thread(self.ledger.queue, batches)

    async def publish_queued(self) -> int:
        count = 0
        while queued := await self._in_thread(self.ledger.first_queued):
            await self._publish(queued[1], None, queued[0])
            count += len(queued[1])
        return count

    async def _publish(self, messages: Sequence[Message], mark: bytes | None, queued: int = 0) -> None:
        mark, self.next_mark = mark or self.next_mark, None
        await self._until(lambda: not self._sender.must_wait(now_us()))
        async with self._writing:
            await self._until(lambda: True)
            labels, owed = self._sender.label([each.subject for each in messages], present_us := now_us())
            self._end_rest()
            self.ledger.state.mark = self.ledger.state.mark if mark is None else mark
            if messages or mark is not None:
                stored = self._commit(
                    Batch(self._sender.next_sequence - 1, present_us, owed, list(messages), queued)
                )
                labelled = self._labelled(messages, labels)  # while the disk is busy
                await self._finish_sending()
                await stored
                if len(labelled) < _SENT_BEHIND:
                    await self._send(labelled)
                else:
                    self._sending = asyncio.create_task(self._guarded(self._send(labelled)))

    def _labelled(self, messages: Sequence[Message], labels: Iterable[Data]) -> list[Message]:
        is_run = isinstance(labels, LabelRun) and len(messages) >= SHORTEST_RUN and not self._labels.in_field
        found = with_labels(messages, cast(LabelRun, labels)) if is_run else None
        return found or list(map(self._labels.put, messages, labels))

    async def drain(self) -> None:
        """Returns when every message is confirmed, or past its time."""
        await self._until(lambda: self._sender.first_owed == self._sender.next_sequence)

    async def receive(self) -> Delivery:
        while True:
            await self.confirm()
            await self._until(lambda: self._inbox.has_news)
            if any((delivery := self._inbox.give())[:3]):
                return delivery

    def positions(self) -> Positions:
        """Where it will be with the last delivery confirmed: to be stored with that delivery's effect."""
        return self._receiver.after(self._inbox.reached())

    async def confirm(self, count: int | None = None) -> None:
        """The last delivery's first `count` messages, or all. The others are delivered again."""
        reached = self._inbox.reached(count)
        self._inbox.take_back_after(count)
        if reached:
            self._receiver.finish(reached)
            async with self._writing:
                await self._until(lambda: True)
                await self._commit()
            self._has_work.set()

    def listeners(self) -> list[ListenerStatus]:
        return self._sender.status(now_us())

    @property
    def failed(self) -> int:
        """Deliveries that it has given up since its ledger was opened."""
        return self._sender.given_up

    @property
    def unheard(self) -> int:
        """Messages that had no certified listener, since its ledger was opened. The ledger did not keep them."""
        return self._sender.unheard

    def senders(self) -> list[str]:
        return sorted({key.partition(" ")[0] for key in self._receiver.done})

    def remove_listener(self, name: str) -> int:
        """Returns how many messages it will never get."""
        self._end_rest()
        return self._sender.remove(name)


async def confirm_first(transport: Transport, count: int) -> None:
    """For a listener that ends within a delivery. An ordinary transport has nothing to confirm."""
    if isinstance(transport, CertifiedTransport):
        await transport.confirm(count)
