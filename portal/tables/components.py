from collections.abc import Iterator

from portal.core.db.connections import in_thread
from portal.runtime.component import COMPONENT_KINDS, ComponentKind, Context, DesiredComponent, revision_of
from portal.tables.checks import listed_tables
from portal.tables.models import Table, all_tables
from portal.tables.replication.over_bus import Following, run_share
from portal.tables.replication.replica import Replica, replica_components


def link_components(table: Table) -> list[DesiredComponent]:
    return [
        DesiredComponent(
            kind,
            table.name,
            revision_of(table.revision, subject, bus.revision, bus.writable, bus.enabled),
            table.enabled,
        )
        for kind, bus, subject in (
            ("share", table.share_bus, table.share_subject),
            ("follow", table.follow_bus, table.follow_subject),
        )
        if bus
    ]


def _replicas() -> Iterator[DesiredComponent]:
    return (
        each
        for table in listed_tables()
        for n in range(table.partitions)
        for each in replica_components(table, n)
    )


def _links(kind: str) -> Iterator[DesiredComponent]:
    return (each for table in listed_tables() for each in link_components(table) if each.kind == kind)


async def _table_of(context: Context) -> Table | None:
    return await in_thread(all_tables().filter(name=context.name).first)


async def _run_replica(context: Context) -> None:
    if table := await _table_of(context):
        await Replica(table, context).run()


async def _run_share(context: Context) -> None:
    if (table := await _table_of(context)) and table.share_bus:
        await run_share(table, table.share_bus, context)


async def _run_follow(context: Context) -> None:
    if (table := await _table_of(context)) and table.follow_bus:
        await Following(table, context).run(table.follow_bus)


COMPONENT_KINDS.register(ComponentKind("table", _replicas, _run_replica))
COMPONENT_KINDS.register(ComponentKind("share", lambda: _links("share"), _run_share))
COMPONENT_KINDS.register(ComponentKind("follow", lambda: _links("follow"), _run_follow))
