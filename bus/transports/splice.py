"""Where one connection's messages end and its successor's begin, with no I/O.

The successor logs all that it gets from some moment on. The predecessor holds back a window of messages from
before that moment until after it, and must find which of them came too early for the successor. Equal messages
cannot be told apart, so they are counted: of each fingerprint, the predecessor is ahead by a fixed number.

The two take turns to catch up with the broker. Whoever did so last has had all that the other had. So the
difference of their counts is at most that number after the successor's turn, and at least that number after the
predecessor's. The bounds meet once each kind of turn has passed without a further equal message.
"""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b

import msgspec

from bus.message import Message

_encode = msgspec.msgpack.Encoder().encode
_FINGERPRINT_BYTES = 12


def fingerprint(message: Message) -> bytes:
    return _digest((message.subject, message.payload, message.reply, message.headers, message.key))


def content_fingerprint(message: Message) -> bytes:
    """For where the envelope depends on the way by which a message comes."""
    return _digest((message.subject, message.payload))


def _digest(parts: tuple[object, ...]) -> bytes:
    return blake2b(_encode(parts), digest_size=_FINGERPRINT_BYTES).digest()


class Splice:
    """Call `add_theirs` and `add_ours` in turn, each with what is new since that side last caught up."""

    def __init__(self, window: Iterable[bytes]) -> None:
        self._window = Counter(window)
        self._lead = dict(self._window)
        self._least, self._most = dict.fromkeys(self._window, 0), dict(self._window)
        self._open = set(self._window)
        # In the last turn. The other side's next may contradict what was found of them.
        self._changed: set[bytes] = set()

    def add_theirs(self, fingerprints: Iterable[bytes]) -> None:
        for each, lead in self._leads(fingerprints, -1):
            # A broker with several threads can be between its two deliveries of one message. The later finding holds.
            if lead > self._most[each]:
                self._most[each] = self._window[each]
            self._least[each] = max(self._least[each], lead)
        self._close()

    def add_ours(self, fingerprints: Iterable[bytes]) -> None:
        for each, lead in self._leads(fingerprints, 1):
            if lead < self._least[each]:
                self._least[each] = 0
            self._most[each] = min(self._most[each], lead)
        self._close()

    def _leads(self, fingerprints: Iterable[bytes], step: int) -> list[tuple[bytes, int]]:
        earlier, self._changed = self._changed, set()
        for each in fingerprints:
            if each in self._lead:
                self._lead[each] += step
                self._changed.add(each)
        self._open |= earlier | self._changed
        return [(each, min(max(self._lead[each], 0), self._window[each])) for each in self._open]

    def _close(self) -> None:
        self._open = {each for each in self._open if self._least[each] < self._most[each]}

    @property
    def doubt(self) -> int:
        """How many messages of the window may or may not have reached the successor."""
        return sum(self._most[each] - self._least[each] for each in self._open)

    @property
    def doubted(self) -> set[bytes]:
        return set(self._open)

    def settle(self, fingerprint: bytes, lead: int) -> None:
        """With a lead that was found in another way. One that the bounds rule out is ignored."""
        lead = min(max(lead, 0), self._window[fingerprint])
        if self._least[fingerprint] <= lead <= self._most[fingerprint]:
            self._least[fingerprint] = self._most[fingerprint] = lead
            self._open.discard(fingerprint)

    def early(self) -> Counter[bytes]:
        """How many of the window's first messages with each fingerprint are known not to have reached it."""
        return Counter(self._least)
