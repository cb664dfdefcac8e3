"""Streams, adapters and queries with their live figures."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, TypeVar

from django.db.models import Model
from django.urls import reverse
from redis.asyncio import Redis

from bus.log import Extent, Log
from bus.times import format_time
from cep.adapters import Misfit
from cep.columns import Schema
from portal.accounts.roles import Principal
from portal.core.db.connections import shared_redis
from portal.lineage.access import masks_in, read_exposure
from portal.lineage.edges import TIME
from portal.runtime.component import DesiredComponent
from portal.runtime.leases import read_cluster
from portal.runtime.partitions import as_one
from portal.runtime.schemas import ComponentStatus
from portal.runtime.states import rate_of
from portal.runtime.status import status_of
from portal.streams import schemas
from portal.streams.access import from_plumbing
from portal.streams.backfill.overview import backfill_info
from portal.streams.log.checkpoints import own_checkpoint, writer_name
from portal.streams.log.keys import stream_log
from portal.streams.models import Adapter, Backfill
from portal.streams.origins import stream_holder
from portal.streams.queries.services import QUERIES
from portal.streams.topology import Topology

Info = TypeVar("Info", schemas.StreamInfo, schemas.AdapterInfo, schemas.QueryInfo)


def column_infos(schema: Schema) -> list[schemas.ColumnInfo]:
    return [schemas.ColumnInfo(name=column.name, type=column.type) for column in schema]


def _admin_url(row: Model) -> str:
    return reverse(f"admin:streams_{row._meta.model_name}_change", args=[row.pk])


class _Outline:
    """What follows from the settings alone. It is worked out once, as pages ask for the figures every second."""

    def __init__(self, topology: Topology, redis: Redis) -> None:
        self._topology = topology
        self.log = cache(lambda name: stream_log(topology.streams[name], redis))
        self._stream, self._adapter, self._query = map(
            cache, (self._stream_of, self._adapter_of, self._query_of)
        )
        # Most figures are the same from one look to the next. What these give is shared, and must not be changed.
        self.stream = lru_cache(2 * len(topology.streams))(self._stream_info)
        self.adapter = lru_cache(2 * len(topology.adapters))(self._adapter_info)
        self.query = lru_cache(2 * len(topology.queries))(self._query_info)

    @cached_property
    def components(self) -> dict[tuple[str, str], list[DesiredComponent]]:
        """By kind and name."""
        topology, found = self._topology, defaultdict(list)
        for each in (*topology.wanted_streams(), *topology.wanted_adapters(), *topology.wanted_queries()):
            found[each.kind, each.name].append(each)
        return found

    async def statuses(self, kind: str, names: list[str]) -> list[ComponentStatus]:
        return (await status_of([each for name in names for each in self.components[kind, name]])).components

    def _stream_info(self, name: str, extent: Extent, set_aside: int, rate: float) -> schemas.StreamInfo:
        return schemas.StreamInfo(
            **self._stream(name),
            received=extent.end - 1,
            retained=extent.end - extent.first,
            set_aside=set_aside,
            watermark=format_time(extent.watermark_us) if extent.watermark_us else None,
            rate=rate,
            backfill=None,
        )

    def _adapter_info(self, name: str, status: ComponentStatus, stored: bytes | None) -> schemas.AdapterInfo:
        checkpoint = own_checkpoint(self._topology.adapters[name], stored)
        return schemas.AdapterInfo(
            **self._adapter(name),
            status=status,
            rows=checkpoint.rows if checkpoint else 0,
            misfits=misfit_infos(checkpoint.misfits if checkpoint else {}),
            unreadable=checkpoint.unreadable if checkpoint else 0,
            without_items=checkpoint.without_items if checkpoint else 0,
            backfill=None,
        )

    def _query_info(self, name: str, status: ComponentStatus) -> schemas.QueryInfo:
        return schemas.QueryInfo(**self._query(name), status=status, backfill=None)

    def _stream_of(self, name: str) -> dict[str, Any]:
        stream = self._topology.streams[name]
        return {
            "name": stream.name,
            "description": stream.description,
            "columns": column_infos(stream.schema),
            "keep": stream.keep,
            "table": stream.table_name,
            "time": stream.timing.source,
            "time_column": stream.time_column,
            "lateness_ms": stream.timing.lateness_us // 1000,
            "admin_url": reverse("admin:tables_table_changelist")
            if stream.table_name
            else _admin_url(stream),
        }

    def _adapter_of(self, name: str) -> dict[str, Any]:
        adapter = self._topology.adapters[name]
        return {
            "name": adapter.name,
            "direction": "input" if adapter.direction == Adapter.INPUT else "output",
            "bus": adapter.bus.name,
            "stream": adapter.stream.name,
            "subject": adapter.subject,
            "subject_column": adapter.subject_column,
            "key_column": adapter.key_column,
            "each": adapter.each,
            "time_zone": adapter.time_zone,
            "filter": adapter.filter or None,
            "admin_url": _admin_url(adapter),
        }

    def _query_of(self, name: str) -> dict[str, Any]:
        query = self._topology.queries[name]
        return {
            "name": query.name,
            "ccl": query.ccl,
            "version": QUERIES.version_of(query),
            "reads": query.reads,
            "writes": query.writes,
            "admin_url": _admin_url(query),
        }


_outline_of = lru_cache(maxsize=2)(_Outline)


async def _with_backfill(
    info: Info, backfills: Sequence[Backfill], principal: Principal | None = None
) -> Info:
    return (
        info.model_copy(update={"backfill": await backfill_info(backfills, principal)}) if backfills else info
    )


async def stream_infos(
    principal: Principal, topology: Topology, names: list[str]
) -> list[schemas.StreamInfo]:
    outline = _outline_of(topology, shared_redis())
    clocks = [outline.components["stream", name][0] for name in names]
    cluster, extents = await asyncio.gather(
        read_cluster(shared_redis(), (each.id for each in clocks)), Log.extents(list(map(outline.log, names)))
    )
    infos = [
        await _with_backfill(
            outline.stream(name, extent, lease.report.dropped, rate_of(clock, lease)),
            topology.backfills_into(topology.streams[name]),
            principal,
        )
        for name, clock, lease, extent in zip(names, clocks, cluster.leases.values(), extents, strict=True)
    ]
    if exposure := await read_exposure(principal):
        infos = [info.model_copy() for info in infos]
        for info in infos:
            masks = masks_in(exposure, stream_holder(topology.streams[info.name]))
            info.masked = [column.name for column in info.columns if masks.hides(column.name)]
            if masks.hides_time:
                info.masked, info.watermark = [*info.masked, TIME], None
    return infos


async def adapter_infos(topology: Topology, names: list[str]) -> list[schemas.AdapterInfo]:
    outline, adapters = _outline_of(topology, shared_redis()), [topology.adapters[name] for name in names]
    places = [(outline.log(each.stream.name), writer_name(each)) for each in adapters]
    statuses, stored = await asyncio.gather(outline.statuses("adapter", names), Log.checkpoints_in(places))
    return [
        await _with_backfill(
            outline.adapter(adapter.name, status, checkpoint), topology.backfills_of(adapter)
        )
        for adapter, status, checkpoint in zip(adapters, statuses, stored, strict=True)
    ]


def misfit_infos(misfits: Mapping[str, Misfit]) -> list[schemas.MisfitInfo]:
    return [
        schemas.MisfitInfo(
            column=column,
            count=each.count,
            example=f"{each.value} ({each.found}) on {each.subject}: {each.reason}",
        )
        for column, each in misfits.items()
    ]


async def query_infos(topology: Topology, names: list[str]) -> list[schemas.QueryInfo]:
    outline = _outline_of(topology, shared_redis())
    return [
        await _with_backfill(outline.query(name, status), topology.backfills_of(topology.queries[name]))
        for name, status in as_one(await outline.statuses("query", names)).items()
    ]


async def dataflow(principal: Principal) -> schemas.Dataflow:
    return await from_plumbing(principal, partial(_dataflow, principal))


async def _dataflow(principal: Principal, topology: Topology) -> schemas.Dataflow:
    queries, adapters, streams = await asyncio.gather(
        query_infos(topology, list(topology.queries)),
        adapter_infos(topology, list(topology.adapters)),
        stream_infos(principal, topology, list(topology.streams)),
    )
    return schemas.Dataflow(streams=streams, adapters=adapters, queries=queries)
