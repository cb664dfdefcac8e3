"""A cube's SQL side. It blocks, and after any error it must be opened anew."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import msgspec
from django.db import transaction

from bus.log import FencedError, Position
from bus.times import now_us
from cep.columns import Row
from cep.json_rows import row_to_json
from cep.metrics.assets import asset_rules, deletions, erasures
from cep.metrics.facts import FactCheck, FactTime
from cep.metrics.plan import LevelPlan
from cep.metrics.rollup import Deleted, NodeId, Rollup
from cep.metrics.states import States
from portal.metrics.asset_store import store_sightings, stored_deletions
from portal.metrics.checkpoints import CubeCheckpoint, Fill
from portal.metrics.levels import reconcile, stored_levels
from portal.metrics.models import CubeState, FactBatch, Schema, SetAsideFact
from portal.metrics.node_writer import Changes, NodeWriter
from portal.metrics.retained import fact_batches, facts_of

KEPT_SET_ASIDE = 1000
_SHOWN_CHARACTERS = 2000
_FILL_FACTS = 50_000
_FILL_BATCHES = 500


@dataclass
class Intake:
    """What a cube has read since its last transaction."""

    facts: list[Row] = field(default_factory=list)
    # Posted facts that did not fit the schema: their JSON, and why.
    refused: list[tuple[str, str]] = field(default_factory=list)
    positions: dict[str, Position] = field(default_factory=dict)
    # None where a log is not read to its end, and may still hold earlier facts than another gave.
    source_us: int | None = None


class Step(NamedTuple):
    """What one transaction of a cube has done."""

    nodes: Mapping[LevelPlan, Mapping[NodeId, States]]
    watermark_before_us: int
    watermark_us: int
    latest_fact_us: int | None


class Observer(Protocol):
    """It acts inside the cube's transactions, once their nodes are written."""

    def __call__(self, step: Step) -> None: ...


class ObserverKind(NamedTuple):
    # A change restarts the cube.
    revision: Callable[[Schema], object]
    open: Callable[["CubeStore"], Observer | None]


# Other apps add to this.
OBSERVER_KINDS: list[ObserverKind] = []


def shown_fact(fact: object) -> str:
    text = msgspec.json.encode(fact).decode()
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"


class CubeStore:
    def __init__(self, row: Schema, epoch: int) -> None:
        self.row = row
        planned = row.planned
        self.schema = planned.schema
        self._epoch = epoch
        with transaction.atomic():
            CubeState.objects.get_or_create(schema=row.pk)
            state = CubeState.objects.select_for_update().get(schema=row.pk)
            if state.epoch > epoch:
                raise FencedError("the lease has passed to another worker")
            self.checkpoint = CubeCheckpoint.from_json(state.checkpoint)
            if (gained := reconcile(row, planned)) and self.checkpoint.facts:
                self.checkpoint.fills.append(Fill(self.checkpoint.facts, gained))
            # The new version also shuts out a transaction that this worker's earlier run left under way.
            state.epoch, state.version, state.checkpoint = epoch, state.version + 1, self.checkpoint.to_json()
            state.save()
        self._version, self._purges = state.version, state.purges
        stored = stored_levels(row, planned)
        self.levels = {level: each for level, each in stored.items() if level.hierarchy.definition.enabled}
        self._nodes = NodeWriter(stored)
        self._erasable = list(stored)
        self._check, self._time = FactCheck(self.schema), FactTime.of(self.schema, self.schema.time_attribute)
        self._assets = asset_rules(planned.hierarchies.values())
        self._rollups = _rollups({level: each.numbers for level, each in self.levels.items()})
        self._lateness_us = max(row.lateness_ms * 1000, row.stream.timing.lateness_us if row.stream else 0)
        self._count_keys()
        self.observers = [observer for kind in OBSERVER_KINDS if (observer := kind.open(self))]

    def _count_keys(self) -> None:
        for rollup in self._rollups:
            levels = rollup.hierarchy.levels
            rollup.keys.clear()
            for level in levels:
                if len(level.key_dimensions) == len(levels[-1].key_dimensions):
                    rollup.keys.update(self._nodes.stored_keys(level).values())

    def commit(self, intake: Intake) -> str | None:
        """Counts the facts and moves the positions, both or neither. Returns the last reason for setting one aside."""
        checkpoint, present_us, changes = self.checkpoint, now_us(), Changes()
        facts, set_aside = self._check(intake.facts, present_us)
        first = checkpoint.facts
        sightings = {rule: rule.sightings(facts, first) for rule in self._assets}
        deleted = {rule: deletions(seen) for rule, seen in sightings.items()}
        for level in self._erasable:
            if undoing := erasures(level, deleted):
                self._nodes.erase(changes, level, undoing)
        set_aside += self._roll(changes, self._rollups, facts, first, deleted, older=False)
        batches = fact_batches(self.row.pk, self.schema, facts, first, present_us)
        retained = list(batches) if self.schema.retains_facts else []
        columns = self.schema.columns
        shown = [
            (shown_fact(row_to_json(row, columns)), reason) for row, reason in set_aside[-KEPT_SET_ASIDE:]
        ]
        shown = [*intake.refused, *shown][-KEPT_SET_ASIDE:]
        checkpoint.positions = intake.positions
        checkpoint.facts += len(facts)
        checkpoint.set_aside += len(set_aside) + len(intake.refused)
        time, latest_us, before_us = self._time, present_us if facts else None, checkpoint.time.watermark_us
        latest_us = time.to_microseconds(max(map(time.pick, facts))) if time and facts else latest_us
        if intake.source_us is not None:
            # Busboard's own facts are always of the present, so their time passes without any.
            reached_us = present_us if self.row.built_in else latest_us
            checkpoint.time = checkpoint.time.after(
                reached_us, intake.source_us, self._lateness_us, present_us
            )
        with self._transaction(changes):
            FactBatch.objects.bulk_create(retained)
            for rule, seen in sightings.items():
                store_sightings(self.row.pk, rule, seen)
            self._store_set_aside(shown)
            for observer in self.observers:
                observer(Step(changes.nodes, before_us, checkpoint.time.watermark_us, latest_us))
        return shown[-1][1] if shown else None

    def fill(self) -> None:
        """Gives summaries that were added later some more of the retained facts, the newest first."""
        job, changes = self.checkpoint.fills[0], Changes()
        rollups = _rollups(
            {
                level: {
                    name: number for name, number in each.numbers.items() if name in job.signatures[each.pk]
                }
                for level, each in self.levels.items()
                if each.pk in job.signatures
            }
        )
        for rollup in rollups:
            rollup.keys = next(each.keys for each in self._rollups if each.hierarchy is rollup.hierarchy)
        facts: list[Row] = []
        earlier = FactBatch.objects.filter(schema=self.row.pk, first__lt=job.before).order_by("-first")
        for batch in earlier[:_FILL_BATCHES].iterator(16) if rollups else ():
            more = facts_of(batch, self.schema)
            # A purge can leave a hole, and the facts' numbers decide what a deletion undoes.
            if facts and (len(facts) >= _FILL_FACTS or batch.first + len(more) != job.before):
                break
            facts[:0], job.before = more, batch.first
        if not facts:
            self.checkpoint.fills.pop(0)
        deleted = {rule: stored_deletions(self.row.pk, rule) for rule in self._assets}
        self._roll(changes, rollups, self._check(facts).facts, job.before, deleted, older=True)
        with self._transaction(changes):
            pass

    def _roll(
        self,
        changes: Changes,
        rollups: list[Rollup],
        facts: list[Row],
        first: int,
        deleted: Deleted,
        *,
        older: bool,
    ) -> list[tuple[Row, str]]:
        set_aside = []
        for rollup in rollups if facts else ():
            rolled = rollup.roll(facts, first, deleted)
            set_aside += rolled.set_aside
            for level, additions in rolled.additions.items():
                self._nodes.add(changes, rollup, level, additions, older=older)
        return set_aside

    @contextmanager
    def _transaction(self, changes: Changes) -> Iterator[None]:
        with transaction.atomic():
            own = CubeState.objects.filter(schema=self.row.pk, epoch=self._epoch)
            stored = self.checkpoint.to_json()
            if not own.filter(version=self._version).update(version=self._version + 1, checkpoint=stored):
                raise FencedError("the lease has passed to another worker")
            purges = own.values_list("purges", flat=True).get()
            self._nodes.write(changes, self._version + 1, was_purged=purges != self._purges)
            yield
        self._version += 1
        if purges != self._purges:
            self._nodes.forget()
        if purges != self._purges or any(changes.erased.values()):
            self._count_keys()
        self._purges = purges

    def _store_set_aside(self, shown: list[tuple[str, str]]) -> None:
        if shown:
            own = SetAsideFact.objects.filter(schema=self.row.pk)
            own.bulk_create(
                SetAsideFact(schema=self.row.pk, fact=fact, reason=reason) for fact, reason in shown
            )
            own.filter(pk__in=own.order_by("-pk").values("pk")[KEPT_SET_ASIDE:]).delete()


def _rollups(numbers: Mapping[LevelPlan, Mapping[str, int]]) -> list[Rollup]:
    hierarchies = dict.fromkeys(level.hierarchy for level in numbers)
    return [
        Rollup(each, {level: numbers[level] for level in each.levels if level in numbers})
        for each in hierarchies
    ]
