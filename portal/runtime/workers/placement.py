"""Which worker should run what. Every worker works it out from the same facts, so none has to lead."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping

from portal.runtime.component import DesiredComponent
from portal.runtime.leases import WorkerRecord

Holders = Mapping[str, str | None]


class Placement:
    def __init__(
        self, wanted: Mapping[str, DesiredComponent], holders: Holders, workers: Mapping[str, WorkerRecord]
    ) -> None:
        self._wanted, self._holders = wanted, dict(holders)
        self._workers = {name: record for name, record in workers.items() if not record.is_leaving}
        self._loads = Counter(holders.values())
        self._kinds = Counter((holders.get(key), each.kind) for key, each in wanted.items())
        self._groups, self._namesakes = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        self._standbys: dict[str, str] = {}
        for key, each in wanted.items():
            self._namesakes[each.name].append(key)
            if each.stands_by_for:
                self._standbys[each.stands_by_for] = key
            if each.group:
                self._groups[each.group].append(key)

    def _assign(self, component_id: str, worker: str) -> None:
        before, kind = self._holders[component_id], self._wanted[component_id].kind
        self._holders[component_id] = worker
        self._loads.update({before: -1, worker: 1})
        self._kinds.update({(before, kind): -1, (worker, kind): 1})

    def _ranked(self, component_id: str) -> dict[str, tuple[bool, int, bool, int, int]]:
        """The workers that may run it. Less is better: its group in the zone, preference, its partitions, load."""
        wanted, own = self._wanted[component_id], self._holders[component_id]
        taken = [self._holders[key] for key in self._groups.get(wanted.group, ()) if key != component_id]
        if wanted.stands_by_for:
            taken.append(self._holders.get(wanted.stands_by_for))
            if taken[-1] is None:
                return {}
        zones = [record.zone for name, record in self._workers.items() if name in taken]
        partitions = [
            self._holders[key]
            for key in (self._namesakes[wanted.name] if wanted.part and not wanted.group else ())
            if self._wanted[key].kind == wanted.kind and key != component_id
        ]
        # It goes where its standby is only if there is no other place.
        standby = self.standby_worker(component_id)
        # Sharing a core with what it is busy with counts as one more, but is no reason to move.
        busy = self._holders.get(wanted.busy_with)
        return {
            name: (
                name == standby,
                zones.count(record.zone),
                record.seat != wanted.prefers,
                partitions.count(name),
                self._loads[name] + (-1 if name == own else name == busy),
            )
            for name, record in self._workers.items()
            if name not in taken and (not wanted.pin or wanted.pin.storage == record.storage != "")
        }

    def may_run(self, worker: str, component_id: str) -> bool:
        return worker in self._ranked(component_id)

    def has_room_for(self, component_id: str) -> bool:
        return bool(self._ranked(component_id))

    def best_other(self, worker: str, component_id: str) -> str | None:
        """Counts it as there from now on, so that the next may go elsewhere."""
        ranked = self._ranked(component_id)
        others = ranked.keys() - {worker}
        if chosen := min(others, key=lambda name: (ranked[name], name), default=None):
            self._assign(component_id, chosen)
        return chosen

    def share_of_free(self, worker: str) -> list[str]:
        """The free components that fall to `worker` when each in turn goes to the best."""
        trial, share = Placement(self._wanted, self._holders, self._workers), []
        free = sorted(key for key, holder in self._holders.items() if holder is None)
        for component_id in trial._in_turn([key for key in free if self._may_start(key)]):
            if best := trial._best(component_id):
                chosen = trial._least_alike(component_id, best)
                trial._assign(component_id, chosen)
                share += [component_id] if chosen == worker else []
        return share

    def _best(self, component_id: str) -> list[str]:
        ranked = self._ranked(component_id)
        least = min(ranked.values(), default=None)
        return [name for name in ranked if ranked[name] == least]

    def _in_turn(self, free: list[str]) -> Iterator[str]:
        """One that would share a core with what it is busy with lets others go first. Assign each before the next."""
        waiting = deque[str]()
        for component_id in free:
            if self._would_crowd(component_id):
                waiting.append(component_id)
                continue
            yield component_id
            if waiting and not self._would_crowd(waiting[0]):
                yield waiting.popleft()
        yield from waiting

    def _would_crowd(self, component_id: str) -> bool:
        if (other := self._wanted[component_id].busy_with) not in self._holders or len(self._workers) < 2:
            return False
        return self._holders[other] is None or self._best(component_id) == [self._holders[other]]

    def _may_start(self, component_id: str) -> bool:
        """A standby waits until it is known where its component runs."""
        return not (other := self._wanted[component_id].stands_by_for) or bool(self._holders.get(other))

    def standby_worker(self, component_id: str) -> str | None:
        holder = self._holders.get(self._standbys.get(component_id, ""))
        return holder if holder in self._workers else None

    def _least_alike(self, component_id: str, workers: list[str]) -> str:
        """Among equals, a bus's readers go apart from its bridge, and the bridges apart from each other."""
        wanted = self._wanted[component_id]
        names = [self._holders.get(key) for key in self._namesakes[wanted.name]]
        busy = self._holders.get(wanted.busy_with)
        return min(
            workers, key=lambda name: (name == busy, names.count(name), self._kinds[name, wanted.kind], name)
        )

    def to_give_up(self, worker: str, movable: Iterable[str]) -> Iterator[str]:
        """Those of `movable` that `worker` holds, and that would be better off elsewhere.

        Call `best_other` for each before asking for the next.
        """
        if any(holder is None and self.has_room_for(key) for key, holder in self._holders.items()):
            return
        for component_id in movable:
            ranked = self._ranked(component_id) if self._holders.get(component_id) == worker else {}
            if worker in ranked and min(ranked.values()) < ranked[worker]:
                yield component_id
