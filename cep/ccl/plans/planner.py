"""Checks a SELECT against the streams, and chooses the stages that run it."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from cep.ccl.errors import MAX_QUERY_ROWS, located
from cep.ccl.language.syntax import ENDLESS, Keep, OutputEvery, Select, StreamShape
from cep.ccl.plans.aggregates import COUNTER_AGGREGATES, Eviction, compile_aggregate, refuse_aggregates
from cep.ccl.plans.fields import Offsets, canonical, condition, conjuncts, picked, sources_of
from cep.ccl.plans.inference import check_condition, key_maker, key_part, row_maker, share_key_maker
from cep.ccl.plans.patterns import PatternPlan
from cep.ccl.plans.scope import BoundSource, Scope
from cep.ccl.plans.selection import Selection
from cep.ccl.runtime.contents import Contents, Place
from cep.ccl.runtime.engine import Engine
from cep.ccl.runtime.feeds import CountTumblingFeed, Feed, SlidingFeed, TumblingFeed, UnwindowedFeed
from cep.ccl.runtime.finals import FinalAggregation
from cep.ccl.runtime.joins import Join, JoinPlan
from cep.ccl.runtime.output import FirstWithin, Output, Periodic
from cep.ccl.runtime.patterns import PatternMatcher
from cep.ccl.runtime.results import Aggregation, AggregationPlan, Projection, Results
from cep.ccl.runtime.snapshots import VERSION, read_snapshot
from cep.ccl.runtime.windows import WindowPlan
from cep.columns import Row, Schema
from cep.expressions.evaluators import Evaluator
from cep.expressions.tree import Call, Node
from cep.shares import Share

_FeedMaker = Callable[[Results, int], Feed]


def plan_select(select: Select, catalogue: Mapping[str, StreamShape]) -> "Plan":
    with located(select.text, select.start, select.line):
        return Plan(select, catalogue)


class Outline(NamedTuple):
    """What a plan's state depends on."""

    select: Select
    sources: list[BoundSource]
    partitions: list[list[Node]]  # of each source's window
    where: list[Node]  # the parts between AND
    selection: Selection
    pattern: PatternPlan | None
    leaving: Eviction

    @property
    def is_join(self) -> bool:
        return len(self.sources) > 1 and not self.pattern

    @property
    def retracts(self) -> bool:
        """Its groups follow from the rows in its windows."""
        return self.selection.is_aggregated and self.leaving is not Eviction.NEVER

    @property
    def has_final_rows(self) -> bool:
        """Each result of a group replaces the one before, until the group is emptied all at once."""
        return self.selection.is_aggregated and not (self.retracts or self.select.output)

    def keeps_rows(self, source: int) -> bool:
        return bool(self.sources[source].keep) and (self.is_join or self.retracts)

    def filter_of(self, source: int) -> list[Node]:
        """What a row must pass to be kept."""
        return [part for part in self.where if len(self.sources) == 1 or sources_of(part) == {source}]


class Plan:
    """Holds no state, so any number of engines can be started from it."""

    def __init__(self, select: Select, catalogue: Mapping[str, StreamShape]) -> None:
        scope = Scope(select, catalogue)
        if select.into and select.target in select.sources:
            raise select.into.error(
                f"the query would feed its own input, {select.target}; INSERT INTO another"
            )
        target = catalogue.get(select.target or "")
        selection = Selection(select, scope, target.columns if target else None)
        where = _where(select, scope)
        self.inputs: tuple[str, ...] = select.sources
        self.columns: Schema = selection.columns
        self.key_columns: tuple[str, ...] = selection.key_columns
        self._output_clause = select.output
        self._reads_table = any(source.is_table for source in scope.sources)
        self._is_aggregated = selection.is_aggregated

        streams = [self.inputs.index(source.stream.text) for source in select.reads]
        partitions = [_partition(scope, number, selection.keys) for number in range(len(streams))]
        windows = [
            WindowPlan(source.keep, key_maker(partition)) if source.keep else None
            for source, partition in zip(scope.sources, partitions, strict=True)
        ]
        offsets: Offsets = dict(
            enumerate(accumulate((len(each.columns) for each in scope.sources), initial=0))
        )
        feed_meaning: object = [
            window and (replace(window.keep, per=()), partition)
            for window, partition in zip(windows, partitions, strict=True)
        ]
        # Rows for which it differs never affect each other's results. None if the statement has no such key.
        self.split_key: Callable[[Row], object] | None = None
        self._make_feed: _FeedMaker
        self._split_by: list[Node] = []
        pattern = PatternPlan(select.matching, scope, streams, where) if select.matching else None
        if pattern:
            self._make_feed = lambda results, limit: PatternMatcher(pattern, results, limit)
            leaving, offsets, feed_meaning = Eviction.NEVER, pattern.offsets, pattern.meaning
        elif len(streams) > 1:
            _check_join_windows(scope)
            join = JoinPlan(streams, windows, where, offsets, [each.alias for each in scope.sources])
            join.filters = list(map(_without_deletions, scope.sources, join.filters))
            self._make_feed = lambda results, limit: Join(join, results, limit)
            loses_rows = all(windows) and any(each.keep != ENDLESS for each in scope.sources)
            leaving = Eviction.ANY_ORDER if loses_rows else Eviction.NEVER
        else:
            test = _without_deletions(scope.sources[0], condition(conjuncts(where)))
            window = windows[0] if selection.is_aggregated else None
            leaving = _leaving(window.keep, partitions[0], selection.keys) if window else Eviction.NEVER
            # Packing would turn a row's arrays into tuples.
            packs = not scope.sources[0].untyped
            self._make_feed = _single_feed(test, window, leaving, selection.keys, packs)
            is_counted = window and window.keep.counts_rows
            # A row is given to its partition before it has its time as a value.
            apart = [key for key in selection.keys if not scope.reads_time(key)]
            apart = [key for key in apart if not is_counted or key in partitions[0]]
            if apart and not self._reads_table:
                self._split_by, self.split_key = apart, share_key_maker(apart)

        self.outline = Outline(
            select, scope.sources, partitions, conjuncts(where), selection, pattern, leaving
        )
        self._turns = _turns(scope, pattern)
        self._timed = {source.stream for source in scope.sources if source.has_time}
        for call in selection.aggregates:
            if call.name in COUNTER_AGGREGATES:
                _check_order_of_readings(call, self.outline)
        self._counts_values = leaving is Eviction.NEVER or len(streams) > 1
        self._aggregates = [compile_aggregate(call, offsets, leaving) for call in selection.aggregates]
        result_offsets = None if selection.is_aggregated else offsets
        typed_values = list(zip(selection.values, [column.type for column in self.columns], strict=True))
        self.recipe = AggregationPlan(
            key_maker(selection.keys, offsets),
            condition(conjuncts(selection.having), result_offsets),
            row_maker(typed_values, result_offsets),
            key_part(selection.keys[0], offsets) if len(selection.keys) == 1 else None,
        )
        meaning = [
            (
                VERSION,
                self.inputs,
                streams,
                [[each.type for each in source.columns] for source in scope.sources],
            ),
            (feed_meaning, where, selection.keys, selection.is_aggregated, list(selection.aggregates)),
            (selection.having, typed_values, select.output),
        ]
        self.fingerprint: str = hashlib.sha256(ascii(canonical(meaning)).encode()).hexdigest()[:32]

    def start(self, max_held: int | None = None, *, final: bool = False) -> Engine:
        """With `final`, for an input that ends, it leaves out the results that later ones replace."""
        limit = MAX_QUERY_ROWS if max_held is None else max_held
        clause, output = self._output_clause, Output()
        if clause:
            output = Periodic(clause) if isinstance(clause, OutputEvery) else FirstWithin(clause.interval_us)
        results: Results = Projection(self.recipe, output)
        if final and self.outline.has_final_rows:
            is_windowed = len(self.outline.sources) == 1 and self.outline.sources[0].keep
            is_total = not (is_windowed or self.outline.selection.keys)
            results = FinalAggregation(self.recipe, self._aggregates, output, is_total)
        elif self._is_aggregated:
            results = Aggregation(self.recipe, self._aggregates, self._counts_values, output)
            results.reports_pushed_out |= self._reads_table
        feed = self._make_feed(results, limit)
        return Engine(self.inputs, self._turns, self._timed, feed, results, output, self.fingerprint, limit)

    def restore(self, chunks: Iterable[bytes], max_held: int | None = None) -> Engine:
        """Raises BusboardError for a snapshot that is damaged, or has another version or fingerprint."""
        engine = self.start(max_held)
        engine.load(read_snapshot(self.fingerprint, chunks))
        return engine

    def fill_table(self, contents: Contents, name: str, rows: Sequence[Row]) -> None:
        """Puts a table's present rows in the place of what the contents have of it."""
        places = [Place(0, number, row) for number, row in enumerate(rows, contents.number + 1)]
        contents.number += len(places)
        contents.inputs.pop(name, None)
        for number, source in enumerate(self.outline.sources):
            if source.stream == name and self.outline.keeps_rows(number):
                contents.windows[number] = places

    def adopt(self, contents: Contents, share: Share | None = None, max_held: int | None = None) -> Engine:
        """Starts with what a Succession has carried over, or with one partition's share of that."""
        if share is not None and (split_key := self.split_key):

            def owner(nodes: list[Node]) -> Callable[[Row], bool]:
                part = picked([nodes.index(each) for each in self._split_by if each in nodes])
                return lambda key: share[part(key)]

            owners = owner(self.outline.partitions[0]), owner(self.outline.selection.keys)
            contents = contents.share(lambda row: share[split_key(row)], *owners)
        engine = self.start(max_held)
        engine.adopt(contents)
        return engine


def _where(select: Select, scope: Scope) -> Node | None:
    if not select.where:
        return None
    where = scope.resolve(select.where)
    refuse_aggregates(where, "works on a group, and WHERE sees one row; move the condition to HAVING")
    # Each part is later tested on its own.
    for part in [where, *conjuncts(where)]:
        check_condition(part, "WHERE")
    return where


def _turns(scope: Scope, pattern: PatternPlan | None) -> list[str]:
    """At one instant, rows come in the order that the query looks for, whatever the order of FROM."""
    if pattern:
        return list(dict.fromkeys(scope.sources[source].stream for source in pattern.order))
    # Rows that are not kept must find the others there.
    unkept = {source.stream for source in scope.sources if not source.keep}
    return sorted({source.stream for source in scope.sources}, key=lambda name: (name in unkept, name))


def _check_order_of_readings(call: Call, outline: Outline) -> None:
    """Matches, and the partners of rows that are not kept, can bring an old reading after a newer one."""
    unkept = [number for number, source in enumerate(outline.sources) if not source.keep]
    if outline.pattern or (outline.is_join and not outline.retracts and sources_of(call) != set(unkept)):
        raise call.error(
            f"{call.name} needs a counter's readings in their order, and these results can repeat old ones; "
            "compute it over the counter's own stream, and INSERT it INTO another"
        )


def _without_deletions(source: BoundSource, test: Evaluator | None) -> Evaluator | None:
    width = len(source.columns)
    if not source.is_table:
        return test
    return (lambda row: len(row) == width and test(row)) if test else lambda row: len(row) == width


def _partition(scope: Scope, number: int, keys: list[Node]) -> list[Node]:
    source = scope.sources[number]
    per: list[Node] = [scope.own_column(number, path) for path in source.keep.per] if source.keep else []
    grouped = [] if source.is_named_window else [key for key in keys if sources_of(key) == {number}]
    return list(dict.fromkeys(grouped + per))


def _check_join_windows(scope: Scope) -> None:
    bare = [source for source in scope.sources if not source.keep]
    if len(bare) > 1:
        raise bare[1].written.stream.error(
            f"neither {bare[0].alias} nor {bare[1].alias} keeps rows, so they would never meet; "
            "add a window such as KEEP 10 SECONDS, or use MATCHING"
        )


def _leaving(keep: Keep, partition: list[Node], keys: list[Node]) -> Eviction:
    if keep.tumbles and (not keep.counts_rows or set(partition) == set(keys)):
        return Eviction.NEVER
    return (
        Eviction.OLDEST_FIRST if not keep.counts_rows or set(partition) <= set(keys) else Eviction.ANY_ORDER
    )


def _single_feed(
    test: Evaluator | None, window: WindowPlan | None, leaving: Eviction, keys: list[Node], packs: bool
) -> _FeedMaker:
    key_of = key_maker(keys)

    def make(results: Results, limit: int) -> Feed:
        if not (window and isinstance(results, Aggregation)):
            return UnwindowedFeed(test, results)
        if leaving is not Eviction.NEVER:
            return SlidingFeed(test, results, window.start(packs=packs))
        if window.keep.counts_rows:
            return CountTumblingFeed(test, results, window.keep.size, key_of)
        return TumblingFeed(test, results, window.keep.size)

    return make
