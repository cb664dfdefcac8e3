"""What an engine holds between two instants, as plain values. State passes in this form from one plan to another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from heapq import merge
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from cep.columns import Row

EARLIEST = -(2**63)

Key = Row


class Place(NamedTuple):
    """In a window. One that counts rows knows no times, and keeps only the partition of a row that WHERE rejected."""

    time: int
    number: int
    row: Row | None
    partition: Key = ()


class Waiting(NamedTuple):
    rows: list[tuple[int, Row]]
    watermark_us: int


class Group(NamedTuple):
    size: int
    # By the aggregate's number. One that is missing begins empty.
    states: dict[int, Any]


class PartialMatch(NamedTuple):
    deadline: int
    numbers: tuple[int, ...]
    values: Row


@dataclass
class Contents:
    time: int = EARLIEST  # all before it has happened
    number: int = 0  # of the latest row
    inputs: dict[str, Waiting] = field(default_factory=dict)
    windows: dict[int, list[Place]] = field(default_factory=dict)  # by source, oldest first
    counts: dict[Key, int] = field(default_factory=dict)  # of KEEP EVERY n ROWS
    matches: list[PartialMatch] = field(default_factory=list)
    # Where they follow from the windows, only their sizes are given.
    groups: dict[Key, Group] = field(default_factory=dict)
    sizes: dict[Key, int] | None = None
    # The groups that owe a result; and the results that wait for a tick, or that each tick repeats.
    changed: set[Key] = field(default_factory=set)
    latest: dict[Key, Row] = field(default_factory=dict)
    muted: dict[Key, int] = field(default_factory=dict)  # since when

    @property
    def held(self) -> int:
        return sum(map(len, self.windows.values())) + len(self.matches) + len(self.groups or self.sizes or ())

    def share(
        self,
        owns_row: Callable[[Row], bool],
        owns_partition: Callable[[Key], bool],
        owns: Callable[[Key], bool],
    ) -> "Contents":
        """One partition's, of a statement with one source. `owns` takes a group's key."""

        def own(by_key: dict[Key, Any]) -> dict[Key, Any]:
            return {key: value for key, value in by_key.items() if owns(key)}

        return Contents(
            self.time,
            self.number,
            {
                name: each._replace(rows=[timed for timed in each.rows if owns_row(timed[1])])
                for name, each in self.inputs.items()
            },
            {
                source: [
                    each
                    for each in places
                    if (owns_row(each.row) if each.row else owns_partition(each.partition))
                ]
                for source, places in self.windows.items()
            },
            counts=own(self.counts),
            groups=own(self.groups),
            sizes=None if self.sizes is None else own(self.sizes),
            changed=set(filter(owns, self.changed)),
            latest=own(self.latest),
            muted=own(self.muted),
        )


def merged(shares: Sequence[Contents]) -> Contents:
    """Of partitions that have come equally far. Each has numbered its own rows, so they are numbered anew."""
    if len(shares) == 1:
        return shares[0]
    whole = Contents(max(each.time for each in shares))
    for name in shares[0].inputs:
        waiting = [each.inputs[name] for each in shares]
        rows = merge(*(each.rows for each in waiting), key=itemgetter(0))
        whole.inputs[name] = Waiting(list(rows), min(each.watermark_us for each in waiting))
    if shares[0].windows:
        places = list(merge(*(each.windows[0] for each in shares), key=attrgetter("time")))
        order = sorted(range(len(places)), key=lambda at: places[at][:2])
        for whole.number, at in enumerate(order, 1):
            places[at] = places[at]._replace(number=whole.number)
        whole.windows[0] = places
    for each in shares:
        whole.counts |= each.counts
        whole.groups |= each.groups
        whole.changed |= each.changed
        whole.latest |= each.latest
        whole.muted |= each.muted
        if each.sizes is not None:
            whole.sizes = (whole.sizes or {}) | each.sizes
    return whole
