"""Which subscriptions a watcher can hold without changing what the server does.

A subscription is interest. Interest in an inbox keeps a dead worker's pull request alive, so that its jobs go to
nobody; interest in an API's subject keeps the server from saying that nobody answers there.
"""

import re
from collections.abc import Iterable
from itertools import zip_longest

from bus.subjects import DOTTED

# Stands for a name or a random id. No pattern can spell it, so only a wildcard matches it.
_ANY = "\0"
_OFF_LIMITS = [
    shape.replace("?", _ANY)
    for shape in (
        "_INBOX.?",
        "_INBOX.?.?",
        "_INBOX.?.?.?",
        "$JS.API.INFO",
        "$JS.API.STREAM.INFO.?",
        "$JS.API.CONSUMER.INFO.?.?",
        "$JS.API.CONSUMER.MSG.NEXT.?.?",
        "$JS.ACK.?.?.?.?.?.?.?",
        "$SYS.REQ.SERVER.PING",
        "$SRV.PING",
    )
]
_API_PREFIXES = ("$JS.API.", "$JS.ACK.", "$JS.FC.", "$SYS.REQ.", "$SRV.")
_SYSTEM_PREFIXES = ("$", "_R_.", "_GR_.")
# Clients may choose their inbox prefix, but all their libraries end it with a NUID, and perhaps a request's token.
_WORDS = r"[A-Za-z][a-z]++(?:[A-Z][a-z]{2,}+)*+\d*(?:\.|$)"
_NUID_INBOX = rf"(?:[^.]*\.)*?(?!{_WORDS})[0-9A-Za-z]{{22}}(?:\.[^.]+)?$"
NAMED_INBOX = r"_[^.]*(?i:inbox)"
ANY_INBOX = f"{NAMED_INBOX}|{_NUID_INBOX}"
_match_inbox, _match_nuid = re.compile(ANY_INBOX).match, re.compile(_NUID_INBOX).match


def is_harmful(pattern: str) -> bool:
    """Whether it takes in an API, or the inboxes of all clients."""
    if pattern.startswith(_API_PREFIXES):
        return True
    return pattern.startswith(("*", ">", "$", "_INBOX.")) and any(map(DOTTED.matcher([pattern]), _OFF_LIMITS))


def is_inbox(subject: str) -> bool:
    return _match_inbox(subject) is not None


def has_nuid(subject: str) -> bool:
    """Whether it names one client's inbox, or one request's."""
    return _match_nuid(subject) is not None


def is_application_subject(subject: str) -> bool:
    """Of a pattern too."""
    return not (subject.startswith(_SYSTEM_PREFIXES) or is_inbox(subject) or is_harmful(subject))


def reply_pattern(reply: str) -> str:
    """The subscription with which a client takes the replies to all its requests."""
    return f"{reply.rpartition('.')[0]}.*"


def intersection(first: str, second: str) -> str | None:
    """The pattern for the subjects that match both, if there are any."""
    left, right = DOTTED.split(first), DOTTED.split(second)
    common: list[str] = []
    for index, (a, b) in enumerate(zip_longest(left, right)):
        if a is None or b is None:
            return None
        if DOTTED.rest in (a, b):
            return ".".join(common + (right if a == DOTTED.rest else left)[index:])
        if a != b and DOTTED.one not in (a, b):
            return None
        common.append(b if a == DOTTED.one else a)
    return ".".join(common)


def covers(wide: str, narrow: str) -> bool:
    """Exactly, where `Syntax.covers` may err towards False."""
    return intersection(wide, narrow) == narrow


def within(patterns: Iterable[str], bounds: Iterable[str]) -> set[str]:
    """What the patterns have in common with any of the bounds."""
    if DOTTED.everything in (bounds := set(bounds)):
        return set(patterns)
    return {common for each in patterns for bound in bounds if (common := intersection(each, bound))}
