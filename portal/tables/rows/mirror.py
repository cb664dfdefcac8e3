"""A web process's own copy of a table, shared by all who read it, with the orders that they ask for."""

import asyncio
import heapq
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from bus.log import Gap, Tail
from cep.ccl.errors import unknown
from cep.columns import Row
from cep.expressions import ExpressionError
from cep.tables.copy import Copy
from cep.tables.view import TableView
from portal.core.db.sql import chunks
from portal.core.errors import ParameterError, UnavailableError
from portal.lineage.columns import ColumnMasks, names_in
from portal.streams.log.keys import stream_log
from portal.tables.models import Table
from portal.tables.replication.calls import Line
from portal.tables.replication.deltas import deltas_of, partition_of
from portal.tables.replication.loader import ROWS_AT_ONCE, load_table
from portal.tables.rows.masked_view import MaskedView

_IDLE_SECONDS = 60
_VIEW_IDLE_SECONDS = 15
_MOST_VIEWS = 16
_CURRENT_SECONDS = 6

_Change = tuple[list[Row], list[Row]]


@dataclass
class _Kept:
    view: TableView
    building: asyncio.Task[None] | None = None
    # What has changed while it is built.
    backlog: list[_Change] | None = field(default_factory=list)
    used: float = 0


class Mirror:
    def __init__(self, table: Table) -> None:
        self.table, self.layout = table, table.layout
        self.copies: list[Copy] = []
        # Moves with every change.
        self.version = 0
        self._views: dict[tuple[str, str, ColumnMasks], _Kept] = {}
        self._used, self._loaded = time.monotonic(), asyncio.Event()
        self.task = asyncio.create_task(self._run())
        self.task.add_done_callback(self._on_end)

    def _on_end(self, task: asyncio.Task[None]) -> None:
        self._loaded.set()
        if _mirrors.get(_identity(self.table)) is self:
            del _mirrors[_identity(self.table)]
        if not task.cancelled():
            task.exception()  # whoever waits for it is told; or asyncio would log it

    async def _run(self) -> None:
        self.copies, position = await load_table(self.table)
        tail = Tail(stream_log(self.table.deltas), position)
        self._loaded.set()
        while time.monotonic() < self._used + _IDLE_SECONDS:
            for item in await tail.read():
                if isinstance(item, Gap):
                    return
                if (partition := partition_of(item, self.layout)) is not None:
                    self._apply(self.copies[partition].follow(deltas_of(item, self.layout)))
                    await asyncio.sleep(0)
            self._views = {
                key: each
                for key, each in self._views.items()
                if each.used > time.monotonic() - _VIEW_IDLE_SECONDS or each.backlog is not None
            }

    def _apply(self, changed: Sequence[tuple[bytes | None, bytes | None]]) -> None:
        self.version += 1
        if changed and self._views:
            olds, news = (
                self.copies[0].decoded(list(filter(None, each))) for each in zip(*changed, strict=True)
            )
            for kept in self._views.values():
                if kept.backlog is None:
                    kept.view.change(olds, news)
                else:
                    kept.backlog.append((olds, news))

    async def ready(self) -> None:
        self._used = time.monotonic()
        await self._loaded.wait()
        if self.task.done():
            self.task.result()
            raise UnavailableError(f"table {self.table} is being read anew; try again")

    async def catch_up(self) -> None:
        """Afterwards it has every write that was acknowledged before."""
        leaders = [
            await Line(self.table).check(each, _CURRENT_SECONDS) for each in range(self.layout.partitions)
        ]
        deadline = time.monotonic() + _CURRENT_SECONDS
        for copy, leader in zip(self.copies, leaders, strict=True):
            while copy.number < leader.number and not self.task.done() and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.005)
            if copy.number < leader.number:
                raise UnavailableError(f"table {self.table} changes faster than it can be read; try again")
            if copy.number == leader.number and copy.checksum != leader.checksum:
                self.task.cancel()
                raise UnavailableError(f"table {self.table} is being read anew; try again")

    async def view(self, sort: str, where: str, masks: ColumnMasks) -> TableView:
        masks.refuse("sort", filter(None, [sort]), "be sorted by")
        masks.refuse("where", names_in(where) if masks else (), "be tested")
        key = (sort, where.strip(), masks)
        if key not in self._views:
            self._add_view(*key)
        kept = self._views[key]
        kept.used = self._used = time.monotonic()
        if kept.building:
            await asyncio.shield(kept.building)
            kept.used = self._used = time.monotonic()
        return kept.view

    def _add_view(self, sort: str, where: str, masks: ColumnMasks) -> None:
        if sort and sort not in (names := dict(self.layout.columns)):
            raise ParameterError("sort", unknown("column", sort, names))
        try:
            kept = _Kept(
                MaskedView(self.layout, sort, where, masks) if masks else TableView(self.layout, sort, where)
            )
        except ExpressionError as error:
            raise ParameterError("where", str(error), error.start, error.end) from None
        if len(self._views) >= _MOST_VIEWS:
            del self._views[min(self._views, key=lambda each: self._views[each].used)]
        self._views[sort, where, masks] = kept
        kept.building = asyncio.create_task(
            self._build(kept, [row for copy in self.copies for row in copy.rows.values()])
        )

    async def _build(self, kept: _Kept, rows: list[bytes]) -> None:
        """Sorted and merged a part at a time, so that other viewers are held up only briefly."""
        parts, entries = [], list[Any]()
        for some in chunks(rows, 4 * ROWS_AT_ONCE):
            parts.append(sorted(kept.view.entries_of(self.copies[0].decoded(some))))
            await asyncio.sleep(0)
        merged = heapq.merge(*parts)
        while next_entries := list(islice(merged, 4 * ROWS_AT_ONCE)):
            entries += next_entries
            await asyncio.sleep(0)
        kept.view.entries.update(entries)
        for change in kept.backlog or ():
            kept.view.change(*change)
        kept.backlog = None

    def stored(self, keys: Sequence[Any]) -> list[bytes]:
        if len(self.copies) == 1:
            return list(map(self.copies[0].rows.__getitem__, keys))
        return [
            self.copies[partition].rows[key]
            for key, partition in zip(keys, self.layout.partitions_of_keys(keys), strict=True)
        ]

    def rows(self, keys: Sequence[Any]) -> list[Row]:
        return self.copies[0].decoded(self.stored(keys))


_mirrors: dict[object, Mirror] = {}


def _identity(table: Table) -> object:
    return table.pk, table.layout


async def mirror_of(table: Table) -> Mirror:
    mirror = _mirrors.get(_identity(table)) or _mirrors.setdefault(_identity(table), Mirror(table))
    await mirror.ready()
    return mirror
