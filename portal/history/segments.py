"""A segment's file: a version, then MessagePack of each entry's first sequence number and its batch."""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import msgspec
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from bus.errors import BusboardError
from bus.limits import GIB, MIB, read_limit
from bus.log import Batch, Entry
from bus.log.messages import BATCH_BYTES, message_batches, message_size, messages_of
from bus.message import Message
from portal.history.models import Recording, Segment

MAX_RECORDING_BYTES = read_limit("BUSBOARD_MAX_RECORDING_BYTES", 16 * GIB)
SEGMENT_BYTES = 4 * MIB

_VERSION = b"\x01"
_decode = msgspec.msgpack.Decoder(list[tuple[int, Batch]]).decode

FOLDER = "recordings"


def folder_of(recording_id: int) -> str:
    return f"{FOLDER}/{recording_id}"


def write_segment(recording: Recording, entries: Sequence[tuple[int, Batch]]) -> Segment:
    """Writes the file. The caller saves the row, which makes it part of the recording."""
    data = _VERSION + msgspec.msgpack.encode(entries)
    (first, oldest), (last, newest) = entries[0], entries[-1]
    try:
        name = default_storage.save(
            f"{folder_of(recording.pk)}/{first}-{secrets.token_hex(3)}", ContentFile(data)
        )
        with suppress(NotImplementedError), open(default_storage.path(name), "rb") as file:  # noqa: PTH123
            os.fsync(file.fileno())
    except OSError as error:
        raise BusboardError(
            f"the recording cannot be written: {error.strerror}; make room, or mend BUSBOARD_FILES"
        ) from None
    return Segment(
        recording=recording,
        first=first,
        end=last + newest.size,
        earliest_us=oldest.watermark_us,
        latest_us=newest.watermark_us,
        size_bytes=len(data),
        file=name,
    )


def segments_of(recording: Recording, batches: Iterable[Batch], first: int = 1) -> Iterator[Segment]:
    """Numbers the batches from `first`, and writes them as they come."""
    entries: list[tuple[int, Batch]] = []
    size_bytes = 0
    for batch in batches:
        entries.append((first, batch))
        first, size_bytes = first + batch.size, size_bytes + len(batch.data)
        if size_bytes >= SEGMENT_BYTES:
            yield write_segment(recording, entries)
            entries, size_bytes = [], 0
    if entries:
        yield write_segment(recording, entries)


def store_messages(recording: Recording, messages: Iterable[Message]) -> None:
    """Fills a new recording. Nothing of it is seen before all is written."""
    rest = iter(messages)
    first = list(islice(rest, 1))
    segments = list(segments_of(recording, _in_order(chain(first, rest))))
    if segments:
        segments[0].earliest_us = first[0].time_us
    with transaction.atomic():
        Segment.objects.bulk_create(segments)
        recording.end = segments[-1].end if segments else 1
        recording.size_bytes = sum(each.size_bytes for each in segments)
        recording.save()


def _in_order(messages: Iterable[Message]) -> Iterator[Batch]:
    """A file's times may go back and forth, and a batch's watermark never does."""
    latest_us, size_bytes, some = 0, 0, list[Message]()
    for message in chain(messages, [None]):
        if message is not None:
            some.append(message)
            latest_us, size_bytes = max(latest_us, message.time_us), size_bytes + message_size(message)
        if message is None or size_bytes >= BATCH_BYTES:
            yield from (batch._replace(watermark_us=latest_us) for batch in message_batches(some))
            size_bytes, some = 0, []


def read_segment(segment: Segment) -> list[Entry]:
    try:
        with default_storage.open(segment.file) as file:
            data = file.read()
        if not data.startswith(_VERSION):
            raise BusboardError(f"{segment.file} is damaged, or from a later Busboard")
        return [Entry(b"%d" % first, first, batch) for first, batch in _decode(memoryview(data)[1:])]
    except FileNotFoundError:
        if not Segment.objects.filter(pk=segment.pk, recording__isnull=False).exists():
            return []  # it was purged meanwhile
        raise BusboardError(
            f"{segment.file} is missing; give every process the same BUSBOARD_FILES"
        ) from None
    except (OSError, msgspec.DecodeError) as error:
        raise BusboardError(f"{segment.file} cannot be read ({error}); restore it from a backup") from None


def stored_messages(recording: Recording) -> Iterator[Message]:
    """It blocks. What is added meanwhile is left out."""
    rest = segments = Segment.objects.filter(recording=recording, end__lte=recording.end).order_by("pk")
    while some := list(rest[:50]):
        for segment in some:
            for entry in read_segment(segment):
                yield from messages_of(entry)
        rest = segments.filter(pk__gt=some[-1].pk)
