"""Merging additions into stored nodes. Recent nodes stay in memory, so that most need no reading."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, repeat
from operator import itemgetter

from bus.limits import MIB
from cep.metrics.assets import AssetDeletion
from cep.metrics.measures.states import States, decode_states, encode_each
from cep.metrics.plan import Key, LevelPlan
from cep.metrics.rollup import Additions, NodeId, Rollup
from portal.core.db.sql import chunks, fetch_among, upsert
from portal.metrics.models import MeterReadings, Node, Series, Slot, StoredLevel
from portal.metrics.queries.keys import hashed_id, read_keys
from portal.metrics.queries.levels import key_writer

# A node stays for one or two such periods after its last change. As Python objects it takes ten times the bytes.
_PERIOD_SECONDS = 20
_PERIOD_BYTES = 8 * MIB
_NODE_OVERHEAD_BYTES = 50
_SLOTS = f"SELECT start_us FROM {Slot._meta.db_table}"
_STATES = f"SELECT series, states FROM {Node._meta.db_table}"


@dataclass
class Changes:
    """What one transaction does to the nodes."""

    nodes: dict[LevelPlan, dict[NodeId, States]] = field(default_factory=dict)
    erased: dict[LevelPlan, dict[int, Key]] = field(default_factory=dict)
    rows: list[tuple[int, int, int, bytes]] = field(default_factory=list)
    readings: list[tuple[int, int, bytes]] = field(default_factory=list)
    # The level and the key of each series that may not be in SQL yet.
    new_series: dict[int, tuple[int, str]] = field(default_factory=dict)


class _Remembered:
    """The nodes of one level that have changed in one period, and their series."""

    def __init__(self) -> None:
        self.nodes: dict[NodeId, States] = {}
        # Each of these is in SQL, or in the changes that are about to be written.
        self.series: dict[Key, int] = {}

    def drop(self, keys: Collection[Key]) -> None:
        self.nodes = {node_id: states for node_id, states in self.nodes.items() if node_id[0] not in keys}
        self.series = {key: series for key, series in self.series.items() if key not in keys}


class NodeWriter:
    def __init__(self, levels: Mapping[LevelPlan, StoredLevel], owns: Callable[[Key], bool] | None) -> None:
        self._levels, self._owns = levels, owns
        self._key_texts = {level: key_writer(level, stored) for level, stored in levels.items()}
        self._recent_bytes, self._period_ends = 0, 0.0
        self.forget()

    def forget(self) -> None:
        self._recent: dict[LevelPlan, _Remembered] = defaultdict(_Remembered)
        self._older: dict[LevelPlan, _Remembered] = defaultdict(_Remembered)

    def stored_keys(self, level: LevelPlan) -> dict[int, Key]:
        series = Series.objects.filter(level=self._levels[level].pk).values_list("id", "key")
        keys = read_keys(level, series).items()
        return {series_id: key for series_id, key in keys if not self._owns or self._owns(key)}

    def erase(self, changes: Changes, level: LevelPlan, erasures: Sequence[AssetDeletion]) -> None:
        """Before `add`."""
        keys = self.stored_keys(level)
        erased = {series: key for series, key in keys.items() if any(each.hits(key) for each in erasures)}
        changes.erased[level] = erased
        for remembered in (self._recent, self._older) if erased else ():
            remembered[level].drop(set(erased.values()))

    def add(
        self, changes: Changes, rollup: Rollup, level: LevelPlan, additions: Additions, *, older: bool
    ) -> None:
        recent, node_ids = self._recent[level], additions.node_ids
        arrivals = list(dict.fromkeys(filterfalse(recent.nodes.__contains__, node_ids)))
        self._recall(changes, level, arrivals)
        changed = changes.nodes[level] = dict(
            zip(node_ids, map(recent.nodes.__getitem__, node_ids), strict=True)
        )
        rollup.absorb(level, changed, additions, older=older)
        encoded = encode_each(changed.values())
        series = map(recent.series.__getitem__, map(itemgetter(0), changed))
        changes.rows += zip(series, map(itemgetter(1), changed), repeat(self._levels[level].pk), encoded)
        if arrivals:
            usual_bytes = sum(map(len, encoded)) // len(encoded)
            self._recent_bytes += len(arrivals) * (usual_bytes + _NODE_OVERHEAD_BYTES)

    def _recall(self, changes: Changes, level: LevelPlan, node_ids: list[NodeId]) -> None:
        level_id, erased = self._levels[level].pk, changes.erased.get(level, {})
        recent, older = self._recent[level], self._older[level]
        unknown: dict[int, dict[int, NodeId]] = defaultdict(dict)
        for node_id in node_ids:
            key = node_id[0]
            if (series := recent.series.get(key)) is None:
                if (series := older.series.pop(key, None)) is None:
                    text = self._key_texts[level](key)
                    changes.new_series[series := hashed_id(level_id, text)] = level_id, text
                recent.series[key] = series
            if (states := older.nodes.pop(node_id, None)) is None:
                states, unknown[node_id[1]][series] = {}, node_id
            recent.nodes[node_id] = states
        for (slot_us,) in list(fetch_among(_SLOTS, "start_us", list(unknown), level=level_id)):
            own = unknown[slot_us]
            for series, data in fetch_among(
                _STATES, "series", sorted(own.keys() - erased.keys()), slot_us=slot_us
            ):
                recent.nodes[own[series]] = decode_states(data)
                changes.new_series.pop(series, None)

    def write(self, changes: Changes, version: int, *, was_purged: bool) -> None:
        """In the cube's transaction. A purge since the nodes were read may have taken their series."""
        for some in chunks([series for erased in changes.erased.values() for series in erased]):
            Node.objects.filter(series__in=some).delete()
            Series.objects.filter(id__in=some).delete()
        series = changes.new_series
        for level, nodes in changes.nodes.items() if was_purged else ():
            level_id, texts = self._levels[level].pk, [self._key_texts[level](key) for key, _ in nodes]
            series |= {hashed_id(level_id, text): (level_id, text) for text in texts}
        # In order, since their ids are hashes, and an index takes scattered rows slowly.
        upsert(
            Series, [(each, *series[each]) for each in sorted(series)], unique=["id"], kept=["level", "key"]
        )
        slots = {(level_id, slot_us, version) for _, slot_us, level_id, _ in changes.rows}
        upsert(Slot, list(slots), unique=["level", "start_us"], updated=["version"])
        rows = [(*row, version) for row in sorted(changes.rows, key=itemgetter(0))]
        upsert(Node, rows, unique=["series", "slot_us"], kept=["level"], updated=["states", "version"])
        upsert(MeterReadings, changes.readings, unique=["id"], kept=["level"], updated=["readings"])
        if self._recent_bytes > _PERIOD_BYTES or time.monotonic() > self._period_ends:
            self._recent, self._older = defaultdict(_Remembered), self._recent
            self._recent_bytes, self._period_ends = 0, time.monotonic() + _PERIOD_SECONDS
