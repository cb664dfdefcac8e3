"""Keeping a copy equal to a leader's, whatever happens to the messages between them.

    loading ── the image's last batch ─▶ following ── it lags, or its checksum differs ─▶ loading

Changes that cannot be applied yet wait. One request is open at a time, and is sent again until it is answered.
"""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from cep.columns import Row
from cep.row_batches import row_decoder
from cep.tables.copy import Copy
from cep.tables.protocol import Batch, Bulk, Check, Checked

_MOST_WAITING = 1_000_000
_REMEMBERED_CHECKSUMS = 2000
_LONGEST_WAIT_SECONDS = 2


class FollowerSettings(NamedTuple):
    batch_size: int = 5000
    check_seconds: float = 1
    reconnect_seconds: float = 0.25


class Follower:
    def __init__(self, partition: int, pace: FollowerSettings, name: str, copy: Copy | None = None) -> None:
        """`name` differs from that of every other follower. It can begin with a `copy` that was whole once."""
        self.partition, self.pace, self._name = partition, pace, name
        # The last whole one, which stays readable during a repair.
        self.copy = copy
        self.is_loading = copy is None
        # Where in the delta stream the changes after the loaded image begin.
        self.position = ""
        self.loaded = self.total = self.repairs = self.leader_number = 0
        self._draft: Copy | None = None
        self._waiting: dict[int, Sequence[Row]] = {}
        self._waiting_rows = self._serial = 0
        self._checksums = {copy.number: copy.checksum} if copy else {}
        # The leader's state at a number that this copy has yet to reach, and its own number then.
        self._target: tuple[Checked, int] | None = None
        self._open(Check() if copy else Bulk(limit=pace.batch_size), -math.inf)

    def _open(self, request: Check | Bulk, due: float) -> None:
        self._serial += 1
        request.id, request.partition = f"{self._name}-{self._serial}", self.partition
        self._request, self.due, self._wait_seconds = request, due, self.pace.reconnect_seconds
        self._number_when_opened = self.copy.number if self.copy else 0

    def request(self, now: float) -> Check | Bulk | None:
        """What to send to the leader now."""
        if now < self.due:
            return None
        self.due = now + self._wait_seconds
        self._wait_seconds = max(
            min(self._wait_seconds * 1.5, _LONGEST_WAIT_SECONDS), self.pace.reconnect_seconds
        )
        return self._request

    def reload(self) -> None:
        self.repairs += not self.is_loading
        self.is_loading, self._draft, self._target, self.loaded = True, None, None, 0
        self._open(Bulk(limit=self.pace.batch_size), -math.inf)

    def on_reply(self, reply: Checked, now: float) -> bool:
        """Returns whether `copy` is a new one. The caller then reads changes from `position`, if it can."""
        if reply.id != self._request.id:
            return False
        self.leader_number = reply.number
        if isinstance(reply, Batch):
            return self._on_batch(reply, now)
        if self.copy and not self.is_loading:
            self._on_checked(self.copy, reply, now)
        return False

    def _on_batch(self, batch: Batch, now: float) -> bool:
        if batch.offset == 0 or self._draft is None:
            self._draft = Copy(batch.layout, self.partition)
        draft = self._draft
        draft.load(row_decoder(batch.layout.columns)(batch.rows))
        self.loaded, self.total = len(draft.rows), batch.total
        if self.loaded < batch.total:
            self._open(Bulk(image=batch.image, offset=self.loaded, limit=self.pace.batch_size), -math.inf)
            return False
        draft.number, self._checksums = batch.number, {batch.number: draft.checksum}
        self.copy, self._draft, self.is_loading, self.position = draft, None, False, batch.position
        self._open(Check(), now + self.pace.check_seconds)
        return True

    def _on_checked(self, copy: Copy, leader: Checked, now: float) -> None:
        is_stuck = self._target is not None and self._target[1] == copy.number
        is_another = leader.layout != copy.layout or leader.number < self._number_when_opened
        if is_stuck or is_another or self._checksums.get(leader.number, leader.checksum) != leader.checksum:
            self.reload()
        else:
            if leader.number > copy.number:
                self._target = (self._target[0] if self._target else leader), copy.number
            self._open(Check(), now + self.pace.check_seconds)

    def on_changes(self, deltas: Sequence[Row]) -> None:
        """Delta rows of this partition, numbered in order. `catch_up` applies them."""
        if deltas and len(deltas) > len(earlier := self._waiting.get(deltas[0][2], ())):
            self._waiting[deltas[0][2]] = deltas
            self._waiting_rows += len(deltas) - len(earlier)
        while self._waiting_rows > _MOST_WAITING:
            self._waiting_rows -= len(self._waiting.pop(min(self._waiting)))

    def catch_up(self) -> list[tuple[bytes | None, bytes | None]]:
        """Gives the old and new row of each key that has changed."""
        changed = []
        for first in sorted(self._waiting):
            if self.is_loading or self.copy is None or first > self.copy.number + 1:
                break
            deltas, copy = self._waiting.pop(first), self.copy
            self._waiting_rows -= len(deltas)
            changed += copy.follow(deltas)
            self._checksums[copy.number] = copy.checksum
            if self._target and copy.number >= (leader := self._target[0]).number:
                self._target = None
                if self._checksums.get(leader.number, leader.checksum) != leader.checksum:
                    self.reload()
        if len(self._checksums) > 2 * _REMEMBERED_CHECKSUMS:
            self._checksums = dict(islice(self._checksums.items(), _REMEMBERED_CHECKSUMS, None))
        return changed
