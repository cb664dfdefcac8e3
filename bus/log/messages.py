"""The two kinds of batch in a bus's log: messages, and marks between them."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

import msgspec

from bus.errors import BusboardError
from bus.limits import KIB
from bus.log.entries import Batch, Entry
from bus.message import Message

MESSAGES, MARK = "messages", "mark"
SCHEMA_VERSION = 1
BATCH_BYTES = 256 * KIB
# About what a time and the framing add to a message.
ENVELOPE_BYTES = 24
# About what Python needs for a header besides its text.
_HEADER_BYTES = 150

MarkKind = Literal["outage", "dropped", "notice"]


class Mark(msgspec.Struct):
    kind: MarkKind
    text: str
    time_us: int
    # Of the messages that were dropped.
    count: int = 0


class Envelope(msgspec.Struct, array_like=True, gc=False):
    """The start of a stored Message, with its payload left unread."""

    subject: str
    payload: msgspec.Raw
    time_us: int


_encode = msgspec.msgpack.Encoder().encode
_decode_messages = msgspec.msgpack.Decoder(list[Message]).decode
_decode_envelopes = msgspec.msgpack.Decoder(list[Envelope]).decode
_decode_mark = msgspec.msgpack.Decoder(Mark).decode


def message_size(message: Message) -> int:
    """Roughly, in bytes, with its subjects and headers."""
    size = len(message.payload) + len(message.subject) + len(message.reply or "") + ENVELOPE_BYTES
    for name, value in message.headers:
        size += len(name) + len(value) + _HEADER_BYTES
    return size


def message_sizes(messages: list[Message]) -> list[int]:
    """`message_size` of each, without a call for the plain ones."""
    return [
        message_size(message)
        if message.headers or message.reply
        else len(message.payload) + len(message.subject) + ENVELOPE_BYTES
        for message in messages
    ]


def message_batches(messages: list[Message]) -> Iterator[Batch]:
    ends = list(accumulate(message_sizes(messages), initial=0))
    start = 0
    while start < len(messages):
        end = bisect_left(ends, ends[start] + BATCH_BYTES, start + 1)
        part = messages[start:end]
        yield Batch(MESSAGES, SCHEMA_VERSION, len(part), part[-1].time_us, _encode(part))
        start = end


def mark_batch(mark: Mark) -> Batch:
    return Batch(MARK, SCHEMA_VERSION, 0, mark.time_us, _encode(mark))


def messages_of(entry: Entry) -> list[Message]:
    return _decode_messages(data_of(entry, SCHEMA_VERSION)) if entry.batch.format == MESSAGES else []


def envelopes_of(entry: Entry) -> list[Envelope]:
    return _decode_envelopes(data_of(entry, SCHEMA_VERSION)) if entry.batch.format == MESSAGES else []


def mark_of(entry: Entry) -> Mark | None:
    return _decode_mark(data_of(entry, SCHEMA_VERSION)) if entry.batch.format == MARK else None


def data_of(entry: Entry, known_version: int) -> bytes:
    if entry.batch.schema_version > known_version:
        raise BusboardError(f"log entry {entry.id.decode()} is from a later Busboard; upgrade this process")
    return entry.batch.data
