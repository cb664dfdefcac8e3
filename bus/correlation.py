"""Telling apart the replies to requests that share a reply subject."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from bus.control import is_inbox
from bus.message import Headers, Message
from bus.transports import KINDS

# The header that applications use, where their protocol has none.
_CUSTOMARY = r"(?:x-)?correlation[-_]?id"


@cache
def _own_headers() -> tuple[str, ...]:
    """Of all kinds, since a message from a file does not say which it was recorded on."""
    return tuple(filter(None, (kind.requests.correlation_header for kind in KINDS.values())))


@lru_cache(maxsize=1024)
def _is_correlation(name: str) -> bool:
    return name.lower().startswith(_own_headers()) or bool(re.fullmatch(_CUSTOMARY, name, re.IGNORECASE))


class Correlation(NamedTuple):
    data: str | None
    header: str | None


def correlation_of(message: Message) -> Correlation:
    data = header = None
    for name, value in message.headers:
        if name.startswith(_own_headers()):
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
    return (*(header for header in kept if not header[0].startswith(_own_headers())), *echoed)
