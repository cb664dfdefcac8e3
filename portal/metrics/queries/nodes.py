"""Snapshot and streaming queries. Both page through a level's nodes in the order of slot and series."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator
from functools import partial
from typing import Any, NamedTuple

from cep.expressions import ExpressionError
from cep.metrics.conditions import CompiledCondition, compile_over_names
from cep.metrics.measures.states import decode_states
from cep.metrics.plan import Key, LevelPlan
from cep.metrics.slots import EARLIEST_US, LATEST_US
from portal.accounts.roles import Principal
from portal.core.db.connections import in_thread
from portal.core.errors import ParameterError
from portal.core.http.pagination import decode_numbers, encode_numbers, seal, unseal
from portal.core.http.parameters import time_parameter
from portal.metrics.access import OpenHierarchy, read_hierarchy
from portal.metrics.models import CubeState
from portal.metrics.queries.selection import Selection
from portal.metrics.schemas import NodeInfo, NodeList, NodeParams, NodeScope

_SLOTS_AT_ONCE = 200
_NODES_AT_ONCE = 2000
_PAGE_SECONDS = 2
_POLL_SECONDS = 0.2

Place = tuple[int, int]


class StoredNode(NamedTuple):
    key: Key
    slot_us: int
    values: dict[str, Any]
    partial: dict[str, str]


def level_condition(level: LevelPlan, text: str, part: str) -> CompiledCondition:
    try:
        return compile_over_names(text, level.types)
    except ExpressionError as error:
        raise ParameterError(part, str(error), error.start, error.end) from None


class NodeQuery:
    def __init__(self, hierarchy: OpenHierarchy, scope: NodeScope) -> None:
        self.level = level = hierarchy.level(scope.level)
        self._condition = condition = (
            level_condition(level, scope.where, "where") if scope.where.strip() else None
        )
        key_names = {each.name for each in level.key_dimensions}
        time_names = {each.name for each in level.dimensions} - key_names
        hierarchy.masks.refuse("where", condition.names - time_names if condition else (), "be tested")
        self._slot_tests = condition.conjuncts_over(time_names) if condition else []
        prefix = hierarchy.key(scope.path)[: len(key_names)]
        key_tests = condition.conjuncts_over(key_names) if condition else []
        self._selection = Selection(level, hierarchy.stored.get(level), prefix, key_tests, hierarchy.masks)
        since_us, until_us = (
            time_parameter("since", scope.since, EARLIEST_US),
            time_parameter("until", scope.until, LATEST_US),
        )
        self._range = (level.grid.start(since_us), until_us - 1) if level.grid else (0, 0)
        self._sign, self._beyond, self._reaching = (
            ("-", "lt", "lte") if scope.order == "newest" else ("", "gt", "gte")
        )

    @property
    def has_gaps(self) -> bool:
        coverage = self._selection.coverage
        return bool(coverage and coverage.partial(coverage.span_of(*self._range)))

    def scan(self, after: Place | None, changed_after: int = 0) -> Iterator[tuple[Place, StoredNode | None]]:
        """Also gives the places of nodes that do not match, so that a caller can stop at any time."""
        selection, level, condition = self._selection, self.level, self._condition
        read, coverage = selection.reader(), selection.coverage
        nodes = (
            selection.nodes()
            .filter(version__gt=changed_after)
            .order_by(f"{self._sign}slot_us", f"{self._sign}series")
        )
        for slots in self._slots(after, changed_after):
            while slots:
                # The slot that the last chunk ended in is finished by itself, so that the index can be used.
                resumes = after is not None and after[0] == slots[0]
                some = nodes.filter(slot_us__in=slots[:1] if resumes else slots)
                if after and resumes:
                    some = some.filter(**{f"series__{self._beyond}": after[1]})
                chunk = list(some.values_list("slot_us", "series", "states")[:_NODES_AT_ONCE])
                keys = selection.keys(series for _, series, _ in chunk)
                for slot_us, series, states in chunk:
                    after, found = (slot_us, series), None
                    if (key := keys.get(series)) is not None:
                        values, lacking = read(decode_states(states)), {}
                        if coverage:
                            span = coverage.span_of(slot_us, slot_us)
                            values, lacking = coverage.known(values, span), coverage.partial_json(span)
                        if not condition or condition.holds(level.dimension_values(key, slot_us) | values):
                            found = StoredNode(key, slot_us, values, lacking)
                    yield after, found
                if len(chunk) == _NODES_AT_ONCE:
                    slots = slots[slots.index(chunk[-1][0]) :]
                else:
                    slots = slots[1:] if resumes else []

    def _slots(self, after: Place | None, changed_after: int) -> Iterator[list[int]]:
        slots = self._selection.slots().filter(start_us__range=self._range, version__gt=changed_after)
        starts = slots.order_by(f"{self._sign}start_us").values_list("start_us", flat=True)
        rest = starts.filter(**{f"start_us__{self._reaching}": after[0]}) if after else starts
        no_key = (None,) * len(self.level.key_dimensions)
        while some := list(rest[:_SLOTS_AT_ONCE]):
            tests = self._slot_tests
            yield [
                each
                for each in some
                if all(test.holds(self.level.dimension_values(no_key, each)) for test in tests)
            ]
            rest = starts.filter(**{f"start_us__{self._beyond}": some[-1]})


def _page(params: NodeParams, hierarchy: OpenHierarchy) -> NodeList:
    """A series is a hash of its key, which a guess could be checked against, so masks seal the cursor."""
    query, after = NodeQuery(hierarchy, params), None
    if params.cursor:
        version, slot_us, series = decode_numbers(
            unseal(params.cursor) if hierarchy.masks else params.cursor, 3
        )
        after = slot_us, series
    else:
        # Read first: a node that changes meanwhile is then given again, rather than never.
        version = (
            CubeState.objects.filter(schema=hierarchy.row.pk).values_list("version", flat=True).first() or 0
        )
        version = version if query.level in hierarchy.stored else 0
    page, deadline = NodeList(items=[], next=None, version=version), time.monotonic() + _PAGE_SECONDS
    for place, found in query.scan(after, params.changed_after):
        if after and ((found and len(page.items) == params.limit) or time.monotonic() > deadline):
            cursor = encode_numbers(version, *after)
            page.next = seal(cursor) if hierarchy.masks else cursor
            break
        if found:
            page.items.append(
                NodeInfo(
                    **query.level.node_json(found.key, found.slot_us, found.values), partial=found.partial
                )
            )
        after = place
    return page


async def find_nodes(principal: Principal, params: NodeParams) -> NodeList:
    deadline = time.monotonic() + params.wait
    while True:
        began = time.monotonic()
        page = await in_thread(read_hierarchy, principal, params.hierarchy, partial(_page, params))
        if page.items or page.next or params.cursor or time.monotonic() >= deadline:
            return page
        params = params.model_copy(update={"changed_after": max(page.version, params.changed_after)})
        await asyncio.sleep(max(_POLL_SECONDS, time.monotonic() - began))


async def follow_nodes(principal: Principal, params: NodeParams) -> AsyncGenerator[NodeList]:
    """The pages of a snapshot, and then of each round of changes."""
    while True:
        page = await find_nodes(principal, params)
        yield page
        update = (
            {"cursor": page.next} if page.next else {"cursor": "", "changed_after": page.version, "wait": 30}
        )
        params = params.model_copy(update=update)
        await asyncio.sleep(0 if page.next else _POLL_SECONDS)
