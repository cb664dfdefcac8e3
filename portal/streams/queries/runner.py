"""A running query. Each of its statements reads logs, computes, and appends to its target.

Results and their count are appended in one step; the state is snapshotted only now and then. After a
crash the statement replays from its snapshot. The engine then gives the same results again, and as
many as were appended already are dropped.
"""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from bus.errors import BusboardError
from bus.times import SECOND_US
from cep.ccl import Engine, StateLimitError, plan_select
from cep.columns import Rows
from cep.row_batches import rows_of
from cep.shares import Share
from portal.core.together import together
from portal.runtime.component import Context, revision_of
from portal.runtime.partitions import partition_index
from portal.runtime.turns import end_turn_if_due
from portal.streams.log.checkpoints import QueryCheckpoint, decode_checkpoint, position_at
from portal.streams.log.gaps import report_gap
from portal.streams.log.keys import statement_prefix, stream_log
from portal.streams.log.writer import ComponentWriter
from portal.streams.models import Query, Stream
from portal.streams.queries.inputs import Inputs, Source, push_table
from portal.streams.queries.snapshots import Snapshots, delete_other_snapshots
from portal.streams.queries.statements import StatementShare, shares_of
from portal.streams.topology import Topology

_APPEND_ROWS = 5000
_SNAPSHOT_SECONDS = 5
# Snapshots may take a tenth of the time, however large the state is.
_SNAPSHOT_PATIENCE = 10
# Longer than a worker's loss holds a stream's time back.
_STALLED_SECONDS = 10
# How far a row can be ahead of its stream's time, lateness aside, while all the stream's writers run.
_AHEAD_US = 5 * SECOND_US


class Statement:
    def __init__(
        self, query: Query, share: StatementShare, streams: Mapping[str, Stream], context: Context
    ) -> None:
        self._started_us, self._share, name = query.started_us, share, share.name
        self._plan = plan = plan_select(share.select, {key: stream.shape for key, stream in streams.items()})
        self._own: Callable[[Rows], Rows] = lambda rows: rows
        if plan.split_key and share.partitions > 1:
            self._own = partial(Share(share.partition, share.partitions).of_rows, key_of=plan.split_key)
        self._progress = context.progress
        self._named = {input_name: streams[input_name] for input_name in plan.inputs}
        self._streams = {input_name: stream.read_by_queries for input_name, stream in self._named.items()}
        if len(set(self._streams.values())) < len(self._streams):
            raise BusboardError(
                "a statement cannot read both a table and its delta stream; use two statements"
            )
        self._logs = {stream.pk: stream_log(stream) for stream in self._streams.values()}
        self._fingerprint = revision_of(plan.fingerprint, list(self._logs))
        self._writer = ComponentWriter(streams[share.select.target or ""], name, context)
        self.snapshots = Snapshots(context.redis, name, context.fence, self._logs)
        self._results = self._results_to_drop = self._appended_watermark_us = 0
        self._moved = 0, time.monotonic()

    async def recover(self) -> str:
        """Returns the reason if it has failed as it is now, and must not run."""
        appended, is_own = await self._last_checkpoint()
        if appended and is_own and appended.failed_revision == self._progress.report.revision:
            return appended.failure
        if self._share.partitions > 1:
            await self._hold_time_for_partitions()
        is_same = is_own and appended is not None and appended.fingerprint == self._fingerprint
        if appended and is_same and (snapshot := await self.snapshots.load(self._fingerprint)):
            head, chunks = snapshot
            self._engine: Engine = await asyncio.to_thread(self._plan.restore, chunks)
            self._results, self._results_to_drop = head.results, max(appended.results - head.results, 0)
            self._open_inputs(head)
            await self._snapshot()  # a stopped query has lost its holds
            return ""
        # A changed statement goes on where the old one stopped, with empty windows. A failed one begins anew.
        head = QueryCheckpoint(fingerprint=self._fingerprint, positions={})
        for stream_id, log in self._logs.items():
            known = appended.positions.get(stream_id) if appended else None
            head.positions[stream_id] = known or await position_at(
                log, 2**62 if appended and appended.failure else self._started_us
            )
        self._engine = self._plan.start()
        beside_streams = not all(each.table_key for each in self._named.values())
        for name, stream in self._named.items():
            if stream.table_key:
                position = await push_table(self._engine, stream, beside_streams=beside_streams)
                head.positions[self._streams[name].pk] = position
        if appended:
            await self._take_over_waiting_rows(appended)
        self._open_inputs(head)
        await self._snapshot()
        await self._append(Rows([], []))
        return ""

    async def _last_checkpoint(self) -> tuple[QueryCheckpoint | None, bool]:
        """Its own; or, where the statement was last split in another way, that of the partition furthest behind."""
        whole, own = self._share.statement_name, self._share.name
        stored = {
            name: checkpoint
            for name, data in (await self._writer.log.checkpoints(whole)).items()
            if name.partition("/")[0] == whole and (checkpoint := decode_checkpoint(data, QueryCheckpoint))
        }
        present = {each.name for each in self._share.all_partitions}
        earlier = {
            name: each
            for name, each in stored.items()
            if each.started_us != self._started_us or name not in present
        }
        latest_us = max((each.started_us for each in earlier.values()), default=0)
        if own in stored and stored[own].started_us in (self._started_us, latest_us):
            return stored[own], True
        last = (each for each in earlier.values() if each.started_us == latest_us)
        return min(last, key=lambda each: (bool(each.failure), each.watermark_us), default=None), False

    async def _hold_time_for_partitions(self) -> None:
        """Or the first partition to write would move the target's time on, and the others' first rows be late."""
        log = self._writer.log
        for share in self._share.all_partitions:
            checkpoint = decode_checkpoint(await log.checkpoint(share.name), QueryCheckpoint)
            if not (checkpoint and checkpoint.started_us == self._started_us):
                await log.redis.hsetnx(log.fronts_key, share.name, "0")

    async def _take_over_waiting_rows(self, old: QueryCheckpoint) -> None:
        """The old statement had read them, but their turn had not come."""
        for name, stream in self._streams.items():
            if stream.pk not in old.positions or self._named[name].table_key:
                continue
            batches = []
            async for entry in self._logs[stream.pk].backward(1, old.positions[stream.pk].sequence):
                if entry.batch.watermark_us + stream.timing.lateness_us + _AHEAD_US < old.watermark_us:
                    break
                timed = zip(*rows_of(entry, stream.stored_schema), strict=True)
                batches.append([each for each in timed if each[0] > old.watermark_us])
            waiting = [each for batch in reversed(batches) for each in batch]
            rows = Rows([time_us for time_us, _ in waiting], [row for _, row in waiting])
            self._engine.push(name, self._own(rows), 0)

    def _open_inputs(self, head: QueryCheckpoint) -> None:
        self._inputs = Inputs(
            {
                name: Source(
                    self._logs[stream.pk],
                    named.stored_schema,
                    head.positions[stream.pk],
                    bool(named.table_key),
                    self._own,
                )
                for (name, stream), named in zip(self._streams.items(), self._named.values(), strict=True)
            }
        )

    async def run(self) -> None:
        unsaved_bytes, most_unsaved_bytes = 0, min(log.budget_bytes for log in self._logs.values()) // 4
        saved_positions, snapshot_at = dict(self._inputs.positions), time.monotonic() + _SNAPSHOT_SECONDS
        with self._inputs as inputs, ExitStack() as stack:
            stack.callback(self._progress.set_hindrance, self, None)
            await self._compute()  # a snapshot may hold work
            while True:
                fed = await inputs.feed(self._engine)
                for name, gap in fed.gaps:
                    report_gap(gap, f"stream {name}", self._progress)
                    self._results += self._results_to_drop
                    self._results_to_drop = 0  # the replay cannot give the same results
                await self._compute()
                self._progress.count_processed(fed.rows, lag_us=inputs.lag_us)
                await self._watch_for_stall()
                unsaved_bytes += fed.size_bytes
                began = time.monotonic()
                is_due = inputs.positions != saved_positions and began > snapshot_at
                if is_due or fed.gaps or unsaved_bytes > most_unsaved_bytes:
                    await self._snapshot()
                    pause = max(_SNAPSHOT_SECONDS, _SNAPSHOT_PATIENCE * (time.monotonic() - began))
                    unsaved_bytes, saved_positions, snapshot_at = 0, dict(inputs.positions), began + pause

    async def _watch_for_stall(self) -> None:
        """While one input's time stands still, the rows of the others pile up in their logs."""
        if self._engine.watermark_us != self._moved[0]:
            self._moved = self._engine.watermark_us, time.monotonic()
        reason, stalled = None, self._engine.wanted_inputs
        if time.monotonic() > self._moved[1] + _STALLED_SECONDS:
            for name in self._streams.keys() - stalled:
                log = self._logs[self._streams[name].pk]
                extent = await log.extent()
                if extent.end > self._inputs.positions[name].sequence:
                    reason = f"the rows of {name} wait for the time of {stalled[0]} to move on"
                    if extent.size_bytes > log.budget_bytes:
                        raise StateLimitError(
                            f"{reason}, and have filled their log; check what feeds {stalled[0]}"
                        )
        self._progress.set_hindrance(self, reason)

    async def _compute(self) -> None:
        engine, pending = self._engine, Rows([], [])
        while engine.has_work:
            results = engine.run()
            dropped = min(self._results_to_drop, len(results.times))
            self._results_to_drop -= dropped
            self._results += len(results.times)
            pending.times.extend(results.times[dropped:])
            pending.rows.extend(results.rows[dropped:])
            if len(pending.times) >= _APPEND_ROWS:
                await self._append(pending)
                pending = Rows([], [])
            await end_turn_if_due()
        if pending.times or (
            not self._results_to_drop and engine.watermark_us != self._appended_watermark_us
        ):
            await self._append(pending)

    def _checkpoint(self) -> QueryCheckpoint:
        positions = {self._streams[name].pk: position for name, position in self._inputs.positions.items()}
        return QueryCheckpoint(
            fingerprint=self._fingerprint,
            positions=positions,
            results=self._results,
            watermark_us=max(self._engine.watermark_us, 0),
            started_us=self._started_us,
        )

    async def _append(self, results: Rows) -> None:
        self._appended_watermark_us = self._engine.watermark_us
        await self._writer.write(results, self._checkpoint().encode(), self._engine.watermark_us)

    async def _snapshot(self) -> None:
        await self.snapshots.store(self._checkpoint(), self._engine.snapshot())

    async def give_up(self, reason: str) -> None:
        """Lets go of its state and its inputs, so that it harms no other."""
        failed = QueryCheckpoint(
            fingerprint="",
            positions={},
            failure=reason,
            failed_revision=self._progress.report.revision,
            started_us=self._started_us,
        )
        await self._writer.write(Rows([], []), failed.encode())
        await self.snapshots.discard()


async def _run_until_failure(statements: Sequence[Statement], context: Context) -> str:
    for statement in statements:
        if failure := await statement.recover():
            return failure
    context.progress.set_state("running")
    await together(*(statement.run() for statement in statements))
    return ""


async def run_query(query: Query, topology: Topology, context: Context) -> None:
    shares, index = list(shares_of(query, topology.streams)), partition_index(context)
    statements = [
        Statement(query, each, topology.streams, context) for each in shares if each.partition == index
    ]
    await delete_other_snapshots(context.redis, statement_prefix(query), [each.name for each in shares])
    try:
        failure = await _run_until_failure(statements, context)
    except StateLimitError as error:
        failure = str(error)
    for statement in statements:
        await statement.give_up(failure)
    context.progress.set_state("failed", failure)
    await asyncio.Future()
