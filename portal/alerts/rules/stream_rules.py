"""A rule on a stream. Each row is an observation of its key, at the row's time."""

import asyncio
import time
from collections.abc import Iterable

from django.db import transaction

from bus.log import Entry, Gap, Position, Tail
from cep.columns import Schema
from cep.row_batches import rows_of
from cep.rules.evaluator import EvaluationTime, RuleEvaluator
from portal.alerts.models import Rule
from portal.alerts.rules.bus_outages import buses_behind, unheard
from portal.alerts.rules.judges import StoredJudge
from portal.alerts.rules.sources import source_of
from portal.core.db.connections import in_thread
from portal.runtime.component import Context
from portal.streams.log.checkpoints import position_at
from portal.streams.log.gaps import report_gap
from portal.streams.log.keys import stream_log
from portal.streams.models import Stream

_IDLE_STORE_SECONDS = 5
_BUSES_SECONDS = 10
_PAUSE_SECONDS = 0.05


def judge_rows(judge: RuleEvaluator, entries: Iterable[Entry], schema: Schema) -> None:
    names, key_of = [column.name for column in schema], judge.rule.watched.key_of
    for entry in entries:
        reached_us = entry.batch.watermark_us
        for time_us, row in zip(*rows_of(entry, schema), strict=True):
            values = dict(zip(names, row, strict=True))
            # A row at the very instant at which its key would fall silent still counts.
            judge.advance(min(time_us - 1, reached_us or time_us))
            judge.observe(EvaluationTime(time_us, time_us), {key_of(values): values})
        if reached_us:
            judge.advance(reached_us - 1)


class StreamRule:
    def __init__(self, rule: Rule, stream: Stream, context: Context) -> None:
        self._stream, self._progress = stream, context.progress
        self._judge = StoredJudge(rule, source_of(rule.draft), context.fence.epoch)
        self._buses: set[str] = set()
        self._stored_at = self._buses_at = 0.0

    async def run(self) -> None:
        judge, log, progress = self._judge, stream_log(self._stream), self._progress
        tail = Tail(
            log,
            Position.parse(judge.position)
            if judge.position
            else await position_at(log, judge.row.started_us),
        )
        await log.redis.hset(log.holds_key, judge.row.holder_name, str(tail.position.sequence))
        progress.set_state("running")
        while True:
            items = await tail.read()
            for gap in items:
                if isinstance(gap, Gap):
                    report_gap(gap, f"stream {self._stream}", progress)
            entries = [item for item in items if isinstance(item, Entry)]
            is_stored = await in_thread(self._step, entries, tail.position) if entries else False
            if is_stored:
                await log.redis.hset(log.holds_key, judge.row.holder_name, str(tail.position.sequence))
            progress.count_processed(sum(entry.batch.size for entry in entries), lag_us=tail.lag_us)
            if judge.left_out:
                progress.count_dropped(
                    judge.left_out, "the rule has too many keys (BUSBOARD_MAX_METRIC_KEYS)"
                )
                judge.left_out = 0
            await asyncio.sleep(_PAUSE_SECONDS * tail.is_caught_up)

    def _step(self, entries: list[Entry], position: Position) -> bool:
        """Returns whether the position was stored."""
        judge, reached_us, now = self._judge, entries[-1].batch.watermark_us, time.monotonic()
        judge.excuse_restart(reached_us)
        if judge.rule.definition.no_data != "keep":
            if now > self._buses_at + _BUSES_SECONDS:
                self._buses, self._buses_at = buses_behind(self._stream), now
            if self._buses and unheard(self._buses):
                judge.excuse(reached_us)
        judge_rows(judge, entries, self._stream.schema)
        has_moved = position.token() != judge.position
        # A full log waits for this position, so while it is behind, every step counts.
        is_due = has_moved and (now > self._stored_at + _IDLE_STORE_SECONDS or len(entries) > 4)
        if not (judge.has_news or is_due):
            return False
        with transaction.atomic():
            judge.store(position.token())
        judge.position, self._stored_at = position.token(), now
        return True
