"""The messages that belong with a message: its subject's previous one, its reply, its request."""

import time
from collections.abc import Callable

from bus.codecs import TooLargeError
from bus.control import is_inbox
from bus.correlation import answers, correlation_of
from bus.log import Extent
from bus.log.messages import messages_of
from bus.message import Message
from bus.times import SECOND_US, now_us
from portal.core.db.connections import in_thread
from portal.traffic.access import BusReader
from portal.traffic.messages.details import TOO_LARGE, changes_between
from portal.traffic.messages.rows import Logged, message_row
from portal.traffic.messages.search import Search
from portal.traffic.schemas import Comparison, Counterpart

_SEARCH_SECONDS = 5
# Most messages answer nothing, so unless the subject is an inbox its request is sought only briefly.
_GLANCE_SECONDS = 0.05
_REPLY_WITHIN_SECONDS = 300


async def _nearest_before(
    reader: BusReader, extent: Extent, logged: Logged, is_wanted: Callable[[Message], bool], seconds: float
) -> Search:
    search = Search(
        reader.history,
        extent,
        select=lambda messages: [index for index, message in enumerate(messages) if is_wanted(message)],
        start=extent.first,
        end=logged.position.sequence,
        limit=1,
        needle=logged.message.subject.encode(),
        access_filter=reader.access_filter,
    )
    await search.run(seconds)
    return search


async def compare_with_previous(reader: BusReader, extent: Extent, logged: Logged) -> Comparison:
    subject = logged.message.subject
    search = await _nearest_before(
        reader, extent, logged, lambda other: other.subject == subject, _SEARCH_SECONDS
    )
    if not search.found:
        whole = f"The {'stream' if reader.stream else 'recording' if reader.recording else 'log'} holds"
        where = whole if search.is_finished else f"The {search.scanned:,} messages before this one hold"
        reason = f"{where} no earlier message on this {reader.bus.bus_kind.words.subject}."
        return Comparison(previous=None, reason=reason, changes=[], changes_omitted=0)
    previous, row = search.found[0].message, message_row(search.found[0], reader.decoder)
    try:
        changes, omitted = await in_thread(changes_between, previous, logged.message, reader.decoder)
    except TooLargeError:
        return Comparison(
            previous=row, reason=f"One of the two is {TOO_LARGE}.", changes=[], changes_omitted=0
        )
    return Comparison(previous=row, reason=None, changes=changes, changes_omitted=omitted)


async def find_counterpart(reader: BusReader, extent: Extent, logged: Logged) -> Counterpart:
    # A stream does not store reply subjects, and a delivery's is only for its acknowledgement.
    if reader.stream or reader.deliveries:
        return Counterpart(role=None, message=None, elapsed_us=None, reason=None)
    if logged.message.reply:
        return await _reply_to(reader, extent, logged, logged.message.reply)
    subject = logged.message.subject
    is_reply = reader.bus.syntax.fold(subject) != subject
    seconds = _SEARCH_SECONDS if is_reply or correlation_of(logged.message).data else _GLANCE_SECONDS

    def is_request(other: Message) -> bool:
        return other.reply == subject and answers(logged.message, reader.access_filter.masked(other))

    search = await _nearest_before(reader, extent, logged, is_request, seconds)
    if search.found:
        request = search.found[0]
        elapsed_us = logged.message.time_us - request.message.time_us
        return Counterpart(
            role="request", message=message_row(request, reader.decoder), elapsed_us=elapsed_us, reason=None
        )
    if is_reply:
        word = reader.bus.bus_kind.words.subject
        reason = f"Its request has left the log, or went to a {word} that this bus does not subscribe to."
        return Counterpart(role="request", message=None, elapsed_us=None, reason=reason)
    return Counterpart(role=None, message=None, elapsed_us=None, reason=None)


async def _reply_to(reader: BusReader, extent: Extent, request: Logged, reply_subject: str) -> Counterpart:
    if not reader.access_filter.shows(reply_subject):
        closed = f"Your role has no access to {reply_subject}, where a reply would go."
        return Counterpart(role="reply", message=None, elapsed_us=None, reason=closed)
    sequence, sent_us = request.position.sequence, request.message.time_us
    needle, deadline = reply_subject.encode(), time.monotonic() + _SEARCH_SECONDS
    searched_us, others = now_us(), 0
    async for entry in reader.history.forward(sequence + 1, extent.end):
        for at, message in enumerate(messages_of(entry) if needle in entry.batch.data else (), entry.first):
            if at > sequence and message.subject == reply_subject:
                if not answers(shown := reader.access_filter.masked(message), request.message):
                    others += 1
                    continue
                row = message_row(Logged(extent.position(at), shown), reader.decoder)
                return Counterpart(
                    role="reply", message=row, elapsed_us=message.time_us - sent_us, reason=None
                )
        if (
            entry.batch.watermark_us > sent_us + _REPLY_WITHIN_SECONDS * SECOND_US
            or time.monotonic() > deadline
        ):
            searched_us = entry.batch.watermark_us
            break
    reason = "The recording holds no reply." if reader.recording else _why_unseen(reader, reply_subject)
    if reason is None and sequence < extent.first:
        reason = "The log has moved on, and no longer holds the time after this request."
    nothing = "Nothing with its correlation data" if others else "Nothing"
    reason = (
        reason
        or f"{nothing} came on {reply_subject} in the {(searched_us - sent_us) / SECOND_US:,.0f} s after it."
    )
    return Counterpart(role="reply", message=None, elapsed_us=None, reason=reason)


def _why_unseen(reader: BusReader, subject: str) -> str | None:
    bus = reader.bus
    if reason := bus.syntax.why_unseen(subject):
        return reason
    if bus.follow_clients and is_inbox(subject) and not bus.syntax.matcher(bus.exclude)(subject):
        return (
            "No reply was seen, but one may have come. Busboard listens on a client's inbox only after that "
            "client's first request, and never for a stream's receipts or on an inbox that serves one request."
        )
    if not bus.syntax.matcher(bus.watched_patterns)(subject):
        pattern = bus.syntax.fold(subject)
        if bus.bus_kind.footprint.is_harmful(pattern):
            return (
                "This bus does not subscribe to inboxes. To see replies, have it watch what the clients use."
            )
        return f"This bus does not subscribe to {subject}. Add {pattern} to its subjects to see replies."
    if bus.syntax.matcher(bus.exclude)(subject):
        return f"This bus excludes {subject}, so the reply was not kept."
    return None
