"""When a draft rule would have fired on stored history. It uses the live evaluator, and stores and sends nothing."""

import asyncio
import time
from collections.abc import Iterator

from bus.log import Entry
from bus.times import format_time, now_us
from cep.metrics.plan import LevelPlan
from cep.metrics.slots import EARLIEST_US, LATEST_US
from cep.rules.definition import CompiledRule, Key
from cep.rules.evaluator import Change, EvaluationTime, RuleEvaluator
from cep.rules.levels import LevelWatch, SlotNodes
from portal.accounts.roles import Principal
from portal.alerts import schemas
from portal.alerts.incidents.listings import charted_measurement, key_path, thresholds_of
from portal.alerts.rules.cube_rules import stored_slots
from portal.alerts.rules.gauges import GAUGES
from portal.alerts.rules.sources import RuleSource, source_of
from portal.alerts.rules.stream_rules import evaluate_rows
from portal.alerts.services import schedule_of
from portal.alerts.specs import compile_schedule
from portal.core.db.connections import in_thread
from portal.core.http.parameters import time_parameter
from portal.metrics.access import open_hierarchy
from portal.metrics.cubes.partitions import stored_checkpoint
from portal.metrics.queries.selection import Selection
from portal.runtime.status import read_status
from portal.streams.access import open_stream
from portal.streams.log.keys import stream_log

_USUAL_SLOTS = 1500
_USUAL_NODES = 50_000
_MOST_ROWS = 100_000
_MOST_SECONDS = 5
_LISTED = 500

# The range that was judged, and a remark on it.
EvaluatedRange = tuple[int | None, int | None, str]


def _compile(request: schemas.PreviewRequest) -> tuple[RuleEvaluator, RuleSource]:
    spec = request.rule.model_copy(update={"actions": []})
    spec.check()
    source, schedule = source_of(spec), schedule_of(spec)
    return RuleEvaluator(
        CompiledRule(spec.definition(compile_schedule(*schedule.texts) if schedule else None), source.watched)
    ), source


def _evaluate_level(
    principal: Principal, request: schemas.PreviewRequest, evaluator: RuleEvaluator, level: LevelPlan
) -> EvaluatedRange:
    hierarchy, grid = open_hierarchy(principal, request.rule.hierarchy), level.grid
    stored = hierarchy.stored.get(hierarchy.level(level.name))
    selection = Selection(level, stored, tests=evaluator.rule.scope)
    watch = LevelWatch(level, stored.numbers if stored else {}, [evaluator])
    watch.cover(selection.coverage)
    if grid is None:
        for slot_us, nodes in stored_slots(selection, 0, 1):
            watch.judge_changed({(key, slot_us): states for key, states in nodes}, 0, now_us())
        return None, None, "This level has no time, and so no history. These keys match now."
    checkpoint = stored_checkpoint(hierarchy.row)
    closed_us = grid.start((checkpoint.observed or checkpoint.time).watermark_us)
    until_us = min(time_parameter("until", request.until, LATEST_US), closed_us)
    since_us = grid.start(time_parameter("since", request.since, EARLIEST_US))
    starts = (
        selection.slots()
        .filter(start_us__gte=since_us, start_us__lt=until_us)
        .values_list("start_us", flat=True)
    )
    if not (latest := list(starts.order_by("-start_us")[: None if request.since else _USUAL_SLOTS])):
        return None, None, "No slot of this range has closed with data yet."
    since_us = latest[-1]
    if not request.since:
        nodes_us = (
            selection.nodes().filter(slot_us__range=(since_us, until_us)).values_list("slot_us", flat=True)
        )
        since_us = max([since_us, *nodes_us.order_by("-slot_us")[_USUAL_NODES : _USUAL_NODES + 1]])
    deadline, notes = time.monotonic() + _MOST_SECONDS, []

    def in_time() -> Iterator[SlotNodes]:
        nonlocal until_us
        for slot in stored_slots(selection, since_us, until_us):
            if time.monotonic() > deadline:
                until_us = slot[0]
                notes.append("The range was too long to judge whole; shorten it.")
                return
            yield slot

    watch.judge_closed(in_time())
    watch.advance(until_us)
    if evaluator.rule.definition.is_live:
        notes.append("History holds only whole slots, so live it may fire sooner and more often.")
    return (
        since_us,
        until_us if request.until else min(until_us, grid.end(grid.end(latest[0]))),
        " ".join(notes),
    )


async def _evaluate_stream(
    principal: Principal, request: schemas.PreviewRequest, evaluator: RuleEvaluator
) -> EvaluatedRange:
    stream = await open_stream(principal, request.rule.stream)
    log = stream_log(stream)
    extent = await log.extent()
    start = await log.start_of_time(time_parameter("since", request.since, 0))
    end = await log.start_of_time(time_parameter("until", request.until, LATEST_US))
    entries: list[Entry] = [
        entry async for entry in log.forward(max(start, end - _MOST_ROWS, extent.first), end)
    ]
    if not (count := sum(entry.batch.size for entry in entries)):
        return None, None, "The stream holds no rows of this range."
    await asyncio.to_thread(evaluate_rows, evaluator, entries, stream)
    return (
        entries[0].batch.watermark_us,
        entries[-1].batch.watermark_us,
        f"Judged on the stream's latest {count:,} rows.",
    )


async def preview_rule(principal: Principal, request: schemas.PreviewRequest) -> schemas.RulePreview:
    evaluator, source = await in_thread(_compile, request)
    if source.level:
        since_us, until_us, note = await in_thread(
            _evaluate_level, principal, request, evaluator, source.level
        )
    elif source.stream:
        since_us, until_us, note = await _evaluate_stream(principal, request, evaluator)
    else:
        readings = await GAUGES[request.rule.monitor].read(await read_status())
        moment = EvaluationTime(now_us() - evaluator.rule.definition.hold_us, now_us())
        evaluator.observe(moment, {source.watched.key_of(each): each for each in readings})
        since_us, until_us, note = None, None, "Busboard keeps no history of this. These match now."
    found: list[schemas.PreviewedIncident] = []
    current: dict[Key, schemas.PreviewedIncident] = {}
    for each in evaluator.take_transitions():
        if each.change is Change.SET:
            key = dict(zip(source.watched.key_names, each.key, strict=True))
            current[each.key] = schemas.PreviewedIncident(
                key=key,
                path=key_path(key),
                since=format_time(each.since_us),
                set=format_time(each.time_us),
                cleared=None,
                no_data=each.is_silent,
                values=each.values,
            )
            found.append(current[each.key])
        elif each.change is Change.CLEAR:
            current.pop(each.key).cleared = format_time(each.time_us)
    return schemas.RulePreview(
        incidents=found[-_LISTED:],
        count=len(found),
        since=None if since_us is None else format_time(since_us),
        until=None if until_us is None else format_time(until_us),
        measurement=charted_measurement(evaluator.rule, source),
        thresholds=thresholds_of(evaluator.rule),
        note=note,
    )
