from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_delete

from portal.runtime.notices import announce_changes_of


def _on_delete(instance: Any, **signal: Any) -> None:
    from portal.runtime.models import Purge
    from portal.streams.logs import snapshot_key
    from portal.streams.models import Stream
    from portal.tables.storage import terms_key

    Stream.objects.filter(table_name=instance.name).delete()
    Purge.objects.create(
        owner=f"table {instance}", patterns=[snapshot_key(f"table:{instance.pk}:*"), terms_key(instance.pk)]
    )


class TablesConfig(AppConfig):
    name = "portal.tables"
    verbose_name = "Configuration"

    def ready(self) -> None:
        from portal.lineage.services import DEFINITIONS
        from portal.streams.dataflow import OTHER_CHECKS, OTHER_FLOWS
        from portal.streams.plumbing import OTHER_READERS
        from portal.tables.checks import stream_readers, table_flows, table_problems
        from portal.tables.origins import table_edges

        DEFINITIONS.append(table_edges)
        OTHER_CHECKS.append(table_problems)
        OTHER_FLOWS.append(table_flows)
        OTHER_READERS.append(stream_readers)
        table = self.get_model("Table")
        announce_changes_of(table)
        post_delete.connect(_on_delete, table)
