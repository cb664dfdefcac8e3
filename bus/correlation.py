"""Telling apart the replies to requests that share a reply subject."""

import re
from typing import NamedTuple

from bus.control import is_inbox
from bus.message import Headers, Message

# MQTT 5's own, which a responder must send back.
CORRELATION_DATA = "mqtt:correlation-data"
# That, as text or in hexadecimal; and the header that applications use for it on other buses.
_is_correlation = re.compile(
    rf"{CORRELATION_DATA}(?:-hex)?|(?:x-)?correlation[-_]?id", re.IGNORECASE
).fullmatch


class Correlation(NamedTuple):
    data: str | None
    header: str | None


def correlation_of(message: Message) -> Correlation:
    data = header = None
    for name, value in message.headers:
        if name.startswith(CORRELATION_DATA):
            data = value
        elif _is_correlation(name):
            header = value
    return Correlation(data, header)


def contradicts(reply: Message, request: Message) -> bool:
    for asked, told in zip(correlation_of(request), correlation_of(reply), strict=True):
        if asked is not None and told is not None:
            return asked != told
    return False


def answers(reply: Message, request: Message) -> bool:
    """A responder need not send a mere header back, nor anything to an inbox."""
    if reply.subject != request.reply or contradicts(reply, request):
        return False
    return correlation_of(request).data == correlation_of(reply).data or is_inbox(reply.subject)


def without_correlation(headers: Headers) -> Headers:
    return tuple(header for header in headers if not _is_correlation(header[0]))


def reply_headers(own: Headers, request: Message) -> Headers:
    """With the request's correlation in the place of any that a recorded reply had."""
    echoed = tuple(header for header in request.headers if _is_correlation(header[0]))
    kept = without_correlation(own) if echoed else own
    return (*(header for header in kept if not header[0].startswith(CORRELATION_DATA)), *echoed)
