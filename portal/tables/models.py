from typing import Any

from django.db import models

from cep.columns import Column, ColumnType
from cep.tables.follower import FollowerSettings
from cep.tables.layout import OLD, Layout
from portal.buses.models import Bus
from portal.runtime.component import revision_of
from portal.streams.models import Runnable, Stream

DELTA_SUFFIX = "Delta"


class Table(Runnable):
    """It keeps two streams: one of its own name for what is written to it, and one of its changes."""

    STARTS_AFRESH = ("source_name",)

    description = models.CharField(max_length=300, blank=True)
    columns = models.JSONField(default=list)  # [name, type] pairs
    key = models.JSONField(default=list)
    replicas = models.PositiveSmallIntegerField(default=2)
    partitions = models.PositiveSmallIntegerField(default=1)
    preferred_leader = models.CharField(max_length=200, blank=True)
    batch_size = models.PositiveIntegerField(default=5000)
    check_interval_ms = models.PositiveIntegerField(default=1000)
    reconnect_interval_ms = models.PositiveIntegerField(default=250)
    source_name = models.CharField(max_length=64, blank=True)
    delete_when = models.TextField(blank=True)
    share_bus = models.ForeignKey(Bus, models.PROTECT, null=True, blank=True, related_name="+")
    share_subject = models.CharField(max_length=500, blank=True)
    follow_bus = models.ForeignKey(Bus, models.PROTECT, null=True, blank=True, related_name="+")
    follow_subject = models.CharField(max_length=500, blank=True)
    # `checks` sets it from `source_name`, since a query in the same change may create the stream.
    source = models.ForeignKey(
        Stream, models.PROTECT, null=True, blank=True, related_name="+", editable=False
    )
    writes = models.OneToOneField(Stream, models.PROTECT, related_name="table", blank=True, editable=False)
    writes_id: int | None

    def save(self, **options: Any) -> None:
        writes = self.writes if self.writes_id else Stream(name=self.name)
        deltas = writes.deltas or Stream(name=self.name + DELTA_SUFFIX)
        writes.description, writes.schema = f"What is written to table {self}", self.layout.columns
        deltas.description, deltas.schema = f"The changes of table {self}", self.layout.delta_columns
        deltas.column_ids = {
            p + name: p + each for name, each in writes.column_ids.items() for p in ("", OLD)
        }
        writes.table_key, writes.deltas = self.key, deltas
        for stream in (deltas, writes):
            stream.time, stream.table_name = "server", self.name
            stream.save()
        self.writes = writes
        super().save(**options)

    @property
    def layout(self) -> Layout:
        columns = tuple(Column(name, ColumnType(type_name)) for name, type_name in self.columns)
        ids = self.writes.column_ids if self.writes_id else {}
        stored = tuple(ids.get(name, name) for name, _ in columns) if ids else ()
        return Layout(columns, tuple(self.key), self.partitions, stored)

    @property
    def deltas(self) -> Stream:
        return self.writes.read_by_queries

    @property
    def pace(self) -> FollowerSettings:
        return FollowerSettings(
            self.batch_size, self.check_interval_ms / 1000, self.reconnect_interval_ms / 1000
        )

    def partition_name(self, partition: int) -> str:
        """Under it the partition's leader writes, holds logs and keeps its snapshot."""
        return f"table:{self.pk}:{partition}"

    @property
    def revision(self) -> str:
        fed = (self.source and self.source.revision, self.delete_when, self.started)
        return revision_of(self.pk, self.layout, self.restarts, self.pace, fed)


def all_tables() -> "models.QuerySet[Table]":
    return Table.objects.select_related("writes__deltas", "source", "share_bus", "follow_bus")
