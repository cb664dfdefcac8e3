"""A rule on a stream. Each row is an observation of its key, at the row's time."""

import asyncio
import time
from collections.abc import Iterable

from django.db import transaction

from bus.log import Entry, Gap, Position
from cep.row_batches import rows_of
from cep.rules.evaluator import EvaluationTime, RuleEvaluator
from portal.alerts.models import Rule
from portal.alerts.rules.bus_outages import buses_behind, disconnected_among
from portal.alerts.rules.evaluators import StoredEvaluator
from portal.alerts.rules.sources import source_of
from portal.core.db.connections import in_thread
from portal.runtime.component import Context
from portal.streams.log.checkpoints import position_at
from portal.streams.log.gaps import report_gap
from portal.streams.log.guard import GuardedTail
from portal.streams.log.keys import stream_log
from portal.streams.models import Stream

_IDLE_STORE_SECONDS = 5
_BUSES_SECONDS = 10
_PAUSE_SECONDS = 0.05


def evaluate_rows(evaluator: RuleEvaluator, entries: Iterable[Entry], stream: Stream) -> None:
    names, key_of = [column.name for column in stream.schema], evaluator.rule.watched.key_of
    schema = stream.stored_schema
    for entry in entries:
        reached_us = entry.batch.watermark_us
        for time_us, row in zip(*rows_of(entry, schema), strict=True):
            values = dict(zip(names, row, strict=True))
            # A row at the very instant at which its key would fall silent still counts.
            evaluator.advance(min(time_us - 1, reached_us or time_us))
            evaluator.observe(EvaluationTime(time_us, time_us), {key_of(values): values})
        if reached_us:
            evaluator.advance(reached_us - 1)


class StreamRule:
    def __init__(self, rule: Rule, stream: Stream, context: Context, after_outage: bool) -> None:
        self._stream, self._progress = stream, context.progress
        self._evaluator = StoredEvaluator(
            rule, source_of(rule.spec), context.fence.epoch, after_outage=after_outage
        )
        self._buses: set[str] = set()
        self._stored_at = self._buses_at = 0.0

    async def run(self) -> None:
        evaluator, log, progress = self._evaluator, stream_log(self._stream), self._progress
        tail = GuardedTail(
            log,
            Position.parse(evaluator.position)
            if evaluator.position
            else await position_at(log, evaluator.row.started_us),
            self._stream,
        )
        await log.redis.hset(log.holds_key, evaluator.row.holder_name, str(tail.position.sequence))
        progress.set_state("running")
        while True:
            items = await tail.read()
            for gap in items:
                if isinstance(gap, Gap):
                    report_gap(gap, f"stream {self._stream}", progress)
            entries = [item for item in items if isinstance(item, Entry)]
            is_stored = await in_thread(self._step, entries, tail.position) if entries else False
            if is_stored:
                await log.redis.hset(log.holds_key, evaluator.row.holder_name, str(tail.position.sequence))
            progress.count_processed(sum(entry.batch.size for entry in entries), lag_us=tail.lag_us)
            if evaluator.left_out:
                progress.count_dropped(
                    evaluator.left_out, "the rule has too many keys (BUSBOARD_MAX_METRIC_KEYS)"
                )
                evaluator.left_out = 0
            await asyncio.sleep(_PAUSE_SECONDS * tail.is_caught_up)

    def _step(self, entries: list[Entry], position: Position) -> bool:
        """Returns whether the position was stored."""
        evaluator, reached_us, now = self._evaluator, entries[-1].batch.watermark_us, time.monotonic()
        evaluator.excuse_outage(reached_us)
        if evaluator.rule.definition.no_data != "keep":
            if now > self._buses_at + _BUSES_SECONDS:
                self._buses, self._buses_at = buses_behind(self._stream), now
            if self._buses and disconnected_among(self._buses):
                evaluator.excuse(reached_us)
        evaluate_rows(evaluator, entries, self._stream)
        has_moved = position.token() != evaluator.position
        # A full log waits for this position, so while it is behind, every step counts.
        is_due = has_moved and (now > self._stored_at + _IDLE_STORE_SECONDS or len(entries) > 4)
        if not (evaluator.has_news or is_due):
            return False
        with transaction.atomic():
            evaluator.store(position.token())
        evaluator.position, self._stored_at = position.token(), now
        return True
