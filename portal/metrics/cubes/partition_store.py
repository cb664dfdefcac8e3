"""What every partition of a cube does in SQL: it merges facts into the nodes of its keys.

It blocks, and after any error it must be opened anew.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from django.db import transaction
from django.db.models import F

from bus.log import FencedError, Position
from cep.columns import Row
from cep.json_rows import row_to_json
from cep.metrics.assets import AssetRule, AssetUpdate, asset_rules, deletions, erasures
from cep.metrics.dealing import split_attribute
from cep.metrics.fact_table import FactTable
from cep.metrics.facts import CheckedFacts, FactCheck
from cep.metrics.plan import Key, LevelPlan
from cep.metrics.rollup import Deleted, Rollup, key_test, rollups_of
from cep.shares import Share
from portal.core.db.sql import paged
from portal.core.db.sqlite_room import require_room_for_bulk
from portal.metrics.asset_store import stored_deletions
from portal.metrics.cubes.checkpoints import CubeCheckpoint
from portal.metrics.cubes.node_writer import Changes, NodeWriter
from portal.metrics.cubes.reading_store import SqlReadings
from portal.metrics.facts.retained import facts_of
from portal.metrics.models import CubeShare, CubeState, FactBatch, Schema, SetAsideFact
from portal.metrics.queries.levels import stored_levels

KEPT_SET_ASIDE = 1000
_SHOWN_CHARACTERS = 2000
_FILL_FACTS = 50_000
_FILL_BATCHES = 500


@dataclass
class PendingFacts:
    """What a cube has read since its last transaction."""

    facts: FactTable = field(default_factory=FactTable)
    # Posted facts that did not fit the schema: their JSON, and why.
    refused: list[tuple[str, str]] = field(default_factory=list)
    positions: dict[str, Position] = field(default_factory=dict)
    # None where a log is not read to its end, and may still hold earlier facts than another gave.
    source_us: int | None = None
    # The cube has yet to reach its stream's live rows, and the time that has passed since the last of these facts.
    is_past: bool = False
    idle_us: int = 0
    # The rest of its burst follows at once. No slot closes in between, since that may have earlier facts.
    is_part: bool = False
    # The source's time before these facts, where the cube has rested without storing it.
    passed_us: int = 0
    # Once they have been dealt out: the outcome of their check, and this partition's own, unless each needs all.
    checked: CheckedFacts | None = None
    dealt: FactTable | None = None


class RollupResult(NamedTuple):
    changes: Changes
    asset_updates: dict[AssetRule, dict[Key, AssetUpdate]]
    # Those with a key too many.
    set_aside: list[tuple[Row, str]]


def shown_fact(fact: object) -> str:
    text = msgspec.json.encode(fact).decode()
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"


def advance_fence(progress: CubeState | CubeShare, epoch: int) -> None:
    """In a transaction that has locked the row. It also shuts out one that an earlier run left under way."""
    if progress.epoch > epoch:
        raise FencedError("the lease has passed to another worker")
    progress.epoch, progress.turn = epoch, progress.turn + 1
    progress.save()


class PartitionStore:
    def __init__(self, row: Schema, progress: CubeState | CubeShare, index: int, count: int) -> None:
        self.row, self.index = row, index
        planned = row.planned
        self.schema = planned.schema
        self.checkpoint = CubeCheckpoint.from_json(progress.checkpoint)
        self._progress: Any = type(progress).objects.filter(pk=progress.pk, epoch=progress.epoch)
        self._state, self._turn = CubeState.objects.filter(schema=row.pk), progress.turn
        self._purges = self._state.values_list("purges", flat=True).get()
        self._shares = [Share(index, count)] if count > 1 else []
        stored = stored_levels(row, planned)
        self.levels = {level: each for level, each in stored.items() if level.hierarchy.definition.enabled}
        self._disabled = {level: each for level, each in stored.items() if level not in self.levels}
        self._nodes = NodeWriter(stored, key_test(self._shares))
        self._erasable = list(stored)
        self._check = FactCheck(self.schema)
        self._assets = asset_rules(planned.hierarchies.values())
        self._rollups = rollups_of(self._numbers(), self._shares)
        # None where every partition needs all the facts, as for assets, which go by their numbers.
        hierarchies = dict.fromkeys(level.hierarchy for level in self.levels)
        self._split_index = None if self._assets else split_attribute(hierarchies)
        self._count_keys()

    def _numbers(self, wanted: Mapping[int, Sequence[str]] | None = None) -> dict[LevelPlan, dict[str, int]]:
        """Of the summaries that both the schema and its stored levels have."""
        return {
            level: {
                name: number
                for name, number in each.numbers.items()
                if name in level.summaries and (wanted is None or name in wanted[each.pk])
            }
            for level, each in self.levels.items()
            if wanted is None or each.pk in wanted
        }

    def _count_keys(self) -> None:
        for rollup in self._rollups:
            rollup.keys.clear()
            for level in rollup.hierarchy.levels:
                if level in self.levels and len(level.key_dimensions) == len(rollup.deepest.key_dimensions):
                    rollup.keys.update(self._nodes.stored_keys(level).values())

    def _count(self, facts: FactTable, dealt: FactTable | None = None) -> RollupResult:
        """`facts` have been checked."""
        changes, first = Changes(), self.checkpoint.facts
        asset_updates = {rule: rule.sightings(facts, first) for rule in self._assets}
        deleted = {rule: deletions(seen) for rule, seen in asset_updates.items()}
        for level in self._erasable:
            if undoing := erasures(level, deleted):
                self._nodes.erase(changes, level, undoing)
        self.checkpoint.facts += len(facts)
        set_aside = self._roll(changes, self._rollups, facts, first, deleted, older=False, dealt=dealt)
        return RollupResult(changes, asset_updates, set_aside)

    def fill(self) -> None:
        """Gives summaries that were added later some more of the retained facts, the newest first."""
        job, changes = self.checkpoint.fills[0], Changes()
        shares = [*self._shares, *(Share(*each) for each in job.shares)]
        rollups = rollups_of(self._numbers(job.signatures), shares)
        for rollup in rollups:
            rollup.keys = next((each.keys for each in self._rollups if each.deepest is rollup.deepest), set())
        facts: list[Row] = []
        earlier = FactBatch.objects.filter(
            schema=self.row.pk, first__range=(job.first, job.before - 1)
        ).order_by("-first", "-pk")
        batches = paged(earlier, lambda each: (each.first, each.pk), 16)
        for batch in islice(batches, _FILL_BATCHES) if rollups else ():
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
            self._shrink_gaps()

    def _shrink_gaps(self) -> None:
        """In the transaction. The first partition does it for all."""

    def _roll(
        self,
        changes: Changes,
        rollups: list[Rollup],
        facts: FactTable,
        first: int,
        deleted: Deleted,
        *,
        older: bool,
        dealt: FactTable | None = None,
    ) -> list[tuple[Row, str]]:
        set_aside, readings = [], SqlReadings(self.levels, changes.readings)
        for rollup in rollups if facts else ():
            rolled = rollup.roll(facts, first, deleted, readings, older=older, dealt=dealt)
            set_aside += rolled.set_aside
            for level, additions in rolled.additions.items():
                self._nodes.add(changes, rollup, level, additions, older=older)
        return set_aside

    @contextmanager
    def _transaction(self, changes: Changes) -> Iterator[int]:
        """Gives its version. The partitions' transactions follow one another, so that versions have an order."""
        require_room_for_bulk()
        with transaction.atomic():
            if not self._state.update(version=F("version") + 1):
                raise FencedError("the schema has been deleted")
            version, purges = self._state.values_list("version", "purges").get()
            self._nodes.write(changes, version, was_purged=purges != self._purges)
            yield version
            own = self._progress.filter(turn=self._turn)
            if not own.update(turn=self._turn + 1, checkpoint=self.checkpoint.to_json()):
                raise FencedError("the lease has passed to another worker")
        self._turn += 1
        if purges != self._purges:
            self._nodes.forget()
        if purges != self._purges or any(changes.erased.values()):
            self._count_keys()
        self._purges = purges

    def _set_aside(self, facts: list[tuple[Row, str]], refused: Sequence[tuple[str, str]] = ()) -> str | None:
        """In the transaction. Returns the last reason."""
        self.checkpoint.set_aside += len(facts) + len(refused)
        columns = self.schema.columns
        shown = [(shown_fact(row_to_json(row, columns)), reason) for row, reason in facts[-KEPT_SET_ASIDE:]]
        if not (shown := [*refused, *shown][-KEPT_SET_ASIDE:]):
            return None
        # A reason may quote a name from the fact, and PostgreSQL stores no NUL.
        shown = [(fact, reason.replace("\0", "\\u0000")) for fact, reason in shown]
        own = SetAsideFact.objects.filter(schema=self.row.pk)
        own.bulk_create(SetAsideFact(schema=self.row.pk, fact=fact, reason=reason) for fact, reason in shown)
        own.filter(pk__in=own.order_by("-pk").values("pk")[KEPT_SET_ASIDE:]).delete()
        return shown[-1][1]
