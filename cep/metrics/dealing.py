"""Dealing a batch of facts out, so that each partition of a cube works only on those of its own keys."""

from collections.abc import Iterable

import msgspec

from cep.metrics.fact_table import FactTable
from cep.metrics.plan import HierarchyPlan
from cep.shares import Partitions

_decode = msgspec.msgpack.Decoder(tuple[list[list[object]], int]).decode


def split_attribute(hierarchies: Iterable[HierarchyPlan]) -> int | None:
    """Its index, if all that have keys are split by one attribute, and by its values as they are."""
    firsts = [
        next(each.key_pickers(each.levels[-1].key_dimensions), None) for each in hierarchies if each.levels
    ]
    pickers = set(firsts) - {None}
    return only if len(pickers) == 1 and isinstance(only := pickers.pop(), int) else None


def deal(facts: FactTable, index: int, partitions: Partitions) -> list[FactTable]:
    places = bytes(map(partitions.__getitem__, facts.column(index)))
    return [
        facts.where(places.translate(bytes(place == own for place in range(256))))
        for own in range(partitions.count)
    ]


def encode_facts(facts: FactTable) -> bytes:
    return msgspec.msgpack.encode((facts.columns, len(facts)))


def decode_facts(data: bytes) -> FactTable:
    return FactTable(*_decode(data))
