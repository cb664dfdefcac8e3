"""A leader's answers. A follower loads an image, so that writes can go on meanwhile."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from bus.limits import KIB
from cep.tables.copy import Copy, packed
from cep.tables.protocol import Batch, Bulk, Checked, ProtocolMessage

# Within what any bus carries.
BATCH_BYTES = 512 * KIB
_IMAGE_SECONDS = 60
_MOST_IMAGES = 16


class _Image(NamedTuple):
    rows: list[bytes]
    state: Checked


class Server:
    def __init__(self, copy: Copy, name: str) -> None:
        """`name` differs from that of every earlier leader."""
        self._copy, self._name = copy, name
        # The least recently used first.
        self._images: dict[str, tuple[_Image, float]] = {}

    def answer(self, request: ProtocolMessage, position: str, now: float) -> Checked:
        copy = self._copy
        state = Checked(
            id=request.id,
            partition=copy.partition,
            number=copy.number,
            checksum=copy.checksum,
            layout=copy.layout,
            position=position,
        )
        if not isinstance(request, Bulk):
            return state
        is_known = request.image in self._images
        name, offset = (
            (request.image, max(request.offset, 0)) if is_known else (f"{self._name}:{request.id}", 0)
        )
        image = self._images.pop(name)[0] if name in self._images else _Image(list(copy.rows.values()), state)
        rows = image.rows[offset : offset + max(request.limit, 1)]
        rows = rows[: max(bisect_right(list(accumulate(map(len, rows))), BATCH_BYTES), 1)]
        # After its last batch it is kept only for as long as that may have to be sent again.
        is_last = offset + len(rows) >= len(image.rows)
        self._images[name] = image, now + (_IMAGE_SECONDS / 10 if is_last else _IMAGE_SECONDS)
        self.expire(now)
        return Batch(
            id=request.id,
            partition=copy.partition,
            number=image.state.number,
            checksum=image.state.checksum,
            layout=copy.layout,
            position=image.state.position,
            image=name,
            offset=offset,
            total=len(image.rows),
            rows=packed(rows),
        )

    def expire(self, now: float) -> None:
        kept = [(name, each) for name, each in self._images.items() if each[1] > now]
        self._images = dict(kept[-_MOST_IMAGES:])
