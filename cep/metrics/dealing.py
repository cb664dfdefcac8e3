"""Dealing a batch of facts out, so that each partition of a cube works only on those of its own keys."""

from collections.abc import Iterable

import msgspec

from cep.metrics.fact_table import FactTable
from cep.metrics.plan import HierarchyPlan
from cep.shares import Partitions

_decode = msgspec.msgpack.Decoder(tuple[list[list[object]], int]).decode
_decode_parts = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode


def split_attribute(hierarchies: Iterable[HierarchyPlan]) -> int | None:
    """Its index, if all that have keys are split by one attribute, and by its values as they are."""
    firsts = [
        next(each.key_pickers(each.levels[-1].key_dimensions), None) for each in hierarchies if each.levels
    ]
    pickers = set(firsts) - {None}
    return only if len(pickers) == 1 and isinstance(only := pickers.pop(), int) else None


class Dealer:
    """Takes a batch in parts as they are read, since facts cost several times as much once out of the CPU's cache."""

    def __init__(self, index: int, partitions: Partitions) -> None:
        self._index, self._partitions = index, partitions
        self._is_of = [bytes(place == own for place in range(256)) for own in range(partitions.count)]
        self.size = 0
        # The first partition's facts.
        self.own = FactTable()
        self._others: list[list[msgspec.Raw]] = [[] for _ in range(1, partitions.count)]

    def add(self, facts: FactTable) -> None:
        places = bytes(map(self._partitions.__getitem__, facts.column(self._index)))
        own, *others = (facts.where(places.translate(each)) for each in self._is_of)
        self.own += own
        self.size += len(facts)
        for parts, part in zip(self._others, others, strict=True):
            parts.append(_encoded(part))

    def others(self) -> dict[int, bytes]:
        """By the partitions' indexes."""
        return dict(enumerate(map(msgspec.msgpack.encode, self._others), 1))


def _encoded(facts: FactTable) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode((facts.columns, len(facts))))


def encode_facts(facts: FactTable) -> bytes:
    return msgspec.msgpack.encode([_encoded(facts)])


def decode_facts(data: bytes) -> FactTable:
    facts = FactTable()
    for part in _decode_parts(data):
        facts += FactTable(*_decode(part))
    return facts
