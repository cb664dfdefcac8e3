"""The SQL side of a whole cube, or of its first partition, which also keeps its time, its facts and its assets."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from django.db import transaction

from bus.log import Position
from bus.times import now_us
from cep.metrics.dealing import deal, encode_facts
from cep.metrics.facts import FactTime
from cep.metrics.measures.states import States
from cep.metrics.plan import LevelPlan
from cep.metrics.rollup import NodeId
from cep.shares import Partitions
from cep.timestamps import MAX_FUTURE_US
from portal.core.registry import Registry
from portal.metrics.asset_store import store_asset_updates
from portal.metrics.cubes.checkpoints import CubeCheckpoint, ObserverProgress
from portal.metrics.cubes.intakes import EVERY_PARTITION, Announcement
from portal.metrics.cubes.node_writer import Changes
from portal.metrics.cubes.partition_store import PartitionStore, PendingFacts, advance_fence
from portal.metrics.cubes.partitions import followers_of, join_outdated, split
from portal.metrics.cubes.reconciliation import note_missed, note_start, reconcile, shrink_gaps
from portal.metrics.facts.retained import fact_batches
from portal.metrics.models import CubeShare, CubeState, FactBatch, Schema
from portal.metrics.queries.selection import Selection

# Observers take too long over more for a transaction to wait for them.
_MANY_KEYS = 2000


class CubeUpdate(NamedTuple):
    """What a cube has done since its observers last looked, in all its partitions."""

    changed: Callable[[LevelPlan], Mapping[NodeId, States]]
    watermark_before_us: int
    watermark_us: int
    latest_fact_us: int | None
    # The cube has yet to reach its stream's live rows.
    is_past: bool = False


class Observer(Protocol):
    """It looks at each of the cube's steps, once its nodes are written."""

    @property
    def due_us(self) -> float:
        """The cube's time at which it needs a step, though no fact has come and no slot has ended."""

    async def prepare(self) -> bool:
        """Before a transaction, for what must not hold one up. Gives whether it has more to do at once."""

    def __call__(self, step: CubeUpdate) -> Sequence[Callable[[], None]]:
        """Gives its writes, which are made in one transaction with the cube's note that it has looked."""


class ObserverKind(NamedTuple):
    # A change restarts the cube.
    revision: Callable[[Schema], object]
    open: Callable[["CubeStore"], Observer | None]


# Other apps add to this.
CUBE_OBSERVERS = Registry[ObserverKind]()


def _write(writes: Sequence[Callable[[], None]]) -> None:
    for write in writes:
        write()


class CubeStore(PartitionStore):
    def __init__(self, row: Schema, epoch: int, follows_outage: bool = False) -> None:
        self.follows_outage = follows_outage
        # By the latest commit.
        self.nodes_written = 0
        # The latest time in the earlier parts of a burst.
        self._burst_us: int | None = None
        self._lateness_us = max(row.lateness_ms * 1000, row.stream.timing.lateness_us if row.stream else 0)
        with transaction.atomic():
            CubeState.objects.get_or_create(schema=row.pk)
            state = CubeState.objects.select_for_update().get(schema=row.pk)
            checkpoint = CubeCheckpoint.from_json(state.checkpoint)
            join_outdated(row, checkpoint)
            reconcile(row, checkpoint)
            if follows_outage:
                checkpoint.note_downtime(now_us(), self._lateness_us)
            state.checkpoint = checkpoint.to_json()
            advance_fence(state, epoch)
        super().__init__(row, state, 0, row.partitions)
        self._time = FactTime.of(self.schema, self.schema.time_attribute)
        self._partitions = Partitions(row.partitions)
        self._followers: list[CubeCheckpoint] = []
        self._has_gaps_to_shrink = any(
            gap.is_filling
            for each in self.levels.values()
            for own in each.read_gaps().values()
            for gap in own
        )
        self.observers = [observer for kind in CUBE_OBSERVERS if (observer := kind.open(self))]

    def begin(self, positions: dict[str, Position]) -> None:
        """With its place in each of its logs, from which the other partitions begin too."""
        former = self.checkpoint.positions
        self.checkpoint.bus_positions |= {name: former[name] for name in former if name.startswith("bus:")}
        self.checkpoint.positions = positions
        with self._transaction(Changes()):
            if self.row.partitions > 1 and not CubeShare.objects.filter(schema=self.row.pk).exists():
                split(self.row, self.checkpoint)
        self._followers = followers_of(self.row)

    @property
    def is_awaiting_followers(self) -> bool:
        return any(each.positions != self.checkpoint.positions for each in self._followers)

    def needs_from(self, log_name: str) -> Position:
        """The first that any partition has yet to count."""
        checkpoints = (self.checkpoint, *self._followers)
        return min(each.positions[log_name] for each in checkpoints if log_name in each.positions)

    def deal(self, intake: PendingFacts) -> tuple[Announcement, dict[int, bytes]]:
        """Before `commit`. Gives the other partitions' facts by their indexes."""
        facts, _ = intake.checked = self._check(intake.facts, now_us())
        announcement = Announcement(
            self.row.revision, self.checkpoint.positions, intake.positions, len(facts)
        )
        if self._split_index is None:
            return announcement, {EVERY_PARTITION: encode_facts(facts)}
        intake.dealt, *others = deal(facts, self._split_index, self._partitions)
        return announcement, dict(enumerate(map(encode_facts, others), 1))

    def commit(self, intake: PendingFacts) -> str | None:
        """Counts the facts and moves the positions, both or neither. Returns the last reason for setting one aside."""
        checkpoint, present_us = self.checkpoint, now_us()
        facts, set_aside = intake.checked or self._check(intake.facts, present_us)
        batches = fact_batches(self.row.pk, self.schema, facts, checkpoint.facts, present_us)
        retained = list(batches) if self.schema.retains_facts else []
        counted = self._count(facts, intake.dealt)
        before = CubeCheckpoint(positions=checkpoint.positions, time=checkpoint.time)
        checkpoint.positions = intake.positions
        if intake.passed_us:
            checkpoint.time = checkpoint.time.after(None, intake.passed_us, self._lateness_us, present_us)
        time, latest_us = self._time, present_us if facts else None
        latest_us = time.span_us(facts)[1] if time and facts else latest_us
        if latest_us is not None:
            checkpoint.latest_us = max(checkpoint.latest_us, latest_us)
            checkpoint.unretained_us = (
                checkpoint.unretained_us if retained else max(checkpoint.unretained_us, latest_us)
            )
        burst_us = max((each for each in (latest_us, self._burst_us) if each is not None), default=None)
        self._burst_us = burst_us if intake.is_part else None
        if intake.source_us is not None and not intake.is_part:
            # Busboard's own facts are always of the present, so their time passes without any.
            reached_us = present_us if self.row.built_in else burst_us
            if reached_us is not None and (stream := self.row.stream):
                # A fast clock must not close the slots of the other sources while the cube is behind.
                arrived_us = intake.source_us + stream.timing.lateness_us
                reached_us = arrived_us if 0 < reached_us - arrived_us <= MAX_FUTURE_US else reached_us
                reached_us += intake.idle_us
            checkpoint.time = checkpoint.time.after(
                reached_us, intake.source_us, self._lateness_us, present_us
            )
        self.nodes_written = len(counted.changes.rows)
        has_many_keys = sum(len(each.keys) for each in self._rollups) > _MANY_KEYS
        observes_later = self.observers and has_many_keys and not (checkpoint.observed or intake.is_past)
        with self._transaction(counted.changes) as version:
            FactBatch.objects.bulk_create(retained)
            for rule, seen in counted.asset_updates.items():
                store_asset_updates(self.row.pk, rule, seen)
            if self._disabled and latest_us is not None:
                earliest_us = time.span_us(facts)[0] if time else latest_us
                note_missed(self._disabled.items(), checkpoint.facts - len(facts), earliest_us, latest_us)
            if checkpoint.facts == len(facts) and (intake.is_past or (facts and checkpoint.start_gaps)):
                earliest_us = time.span_us(facts)[0] if time and facts else present_us
                note_start(self.levels.items(), self.row, checkpoint, earliest_us)
            step = self._step(before, counted.changes, version, latest_us)._replace(is_past=intake.is_past)
            self._shrink_gaps()
            if observes_later:  # after a crash, they go on from here
                checkpoint.observed = ObserverProgress(step.watermark_before_us, version - 1)
            else:
                _write(self._observe(step))
            reason = self._set_aside(set_aside + counted.set_aside, intake.refused)
        if observes_later:
            writes, checkpoint.observed = self._observe(step), None
            with self._transaction(Changes()):
                _write(writes)
        return reason

    def _observe(self, step: CubeUpdate) -> list[Callable[[], None]]:
        return [write for observer in self.observers for write in observer(step)]

    def _shrink_gaps(self) -> None:
        if self._has_gaps_to_shrink and not any(each.fills for each in (self.checkpoint, *self._followers)):
            shrink_gaps(self.levels.items(), self.row, self.checkpoint)
            self._has_gaps_to_shrink = False

    def _step(
        self, before: CubeCheckpoint, changes: Changes, version: int, latest_us: int | None
    ) -> CubeUpdate:
        """A slot closes only once every partition has counted as far as the first had when its time passed."""
        checkpoint, observed = self.checkpoint, self.checkpoint.observed
        if observed is None:
            times = before.time.watermark_us, checkpoint.time.watermark_us
            return CubeUpdate(lambda level: changes.nodes.get(level, {}), *times, latest_us)
        self._followers = followers_of(self.row)
        reached = (
            next(each for each in (checkpoint, before, follower) if each.positions == follower.positions)
            for follower in (checkpoint, *self._followers)
        )
        reached_us = max(min(each.time.watermark_us for each in reached), observed.watermark_us)
        # Nothing is judged until the cube has a time.
        looked = ObserverProgress(reached_us, version) if reached_us else observed
        checkpoint.observed = looked if self._followers else None
        return CubeUpdate(
            lambda level: Selection(level, self.levels[level]).changed_after(observed.version),
            observed.watermark_us,
            reached_us,
            latest_us,
        )
