"""Which worker should run what. Every worker works it out from the same facts, so none has to lead."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

Holders = Mapping[str, str | None]


def _loads(holders: Holders, workers: Collection[str]) -> dict[str, int]:
    held = Counter(holders.values())
    return {worker: held[worker] for worker in workers}


def share_of_free(worker: str, holders: Holders, workers: Collection[str]) -> list[str]:
    """The free components that fall to `worker` when each in turn goes to the least loaded."""
    loads = _loads(holders, {worker, *workers})
    share = []
    for component_id in sorted(key for key, holder in holders.items() if holder is None):
        chosen = min(loads, key=lambda name: (loads[name], name))
        loads[chosen] += 1
        if chosen == worker:
            share.append(component_id)
    return share


def one_to_give_up(
    worker: str, holders: Holders, workers: Collection[str], movable: Iterable[str]
) -> str | None:
    """The first of `movable` that `worker` holds, if the loads would then be more even."""
    loads = _loads(holders, {worker, *workers})
    if None in holders.values() or loads[worker] - min(loads.values()) < 2:
        return None
    return next((component_id for component_id in movable if holders.get(component_id) == worker), None)
