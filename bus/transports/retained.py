"""What a listener has seen of the values that a broker retains, and sends again at each subscription."""

from collections import OrderedDict
from collections.abc import Mapping

from bus.limits import MIB

FORGOTTEN = b""
_RETAINED, _GUESSED = b"r", b"g"
_BUDGET_BYTES = {_RETAINED: 64 * MIB, _GUESSED: 8 * MIB}
# About what Python needs for a record besides its subject.
_RECORD_BYTES = 200


class RetainedValues:
    """A record for each subject: a byte that says whether the broker is known to retain it, then a digest.

    Guesses have a budget of their own, so that a flood of subjects used once pushes out nothing that is known.
    """

    def __init__(self) -> None:
        self._records: dict[bytes, OrderedDict[str, bytes]] = {key: OrderedDict() for key in _BUDGET_BYTES}
        self._bytes = dict.fromkeys(_BUDGET_BYTES, 0)
        self._changes: dict[str, bytes] = {}

    def load(self, records: Mapping[str, bytes]) -> None:
        """Takes over what `take_changes` gave an earlier listener."""
        for subject, record in records.items():
            self._put(subject, record)

    def take_changes(self) -> dict[str, bytes]:
        changes, self._changes = self._changes, {}
        return changes

    def holds(self, subject: str, digest: bytes) -> bool:
        return self._record(subject)[1:] == digest

    def remember(self, subject: str, digest: bytes, *, is_guess: bool = False) -> None:
        is_guess = is_guess and subject not in self._records[_RETAINED]
        self._change(subject, (_GUESSED if is_guess else _RETAINED) + digest)

    def forget(self, subject: str) -> None:
        self._change(subject, FORGOTTEN)

    def _record(self, subject: str) -> bytes:
        return self._records[_RETAINED].get(subject) or self._records[_GUESSED].get(subject, FORGOTTEN)

    def _change(self, subject: str, record: bytes) -> None:
        if record != self._record(subject):
            self._changes[subject] = record
            self._put(subject, record)

    def _put(self, subject: str, record: bytes) -> None:
        if old := self._record(subject):
            del self._records[old[:1]][subject]
            self._bytes[old[:1]] -= len(subject) + _RECORD_BYTES
        if certainty := record[:1]:
            self._records[certainty][subject] = record
            self._bytes[certainty] += len(subject) + _RECORD_BYTES
            while self._bytes[certainty] > _BUDGET_BYTES[certainty]:
                self.forget(next(iter(self._records[certainty])))
