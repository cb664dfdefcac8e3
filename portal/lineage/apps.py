from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


def _record_after_migrating(using: str, **signal: Any) -> None:
    from django.db import connections
    from django.db.migrations.executor import MigrationExecutor

    from portal.lineage.services import record_definitions

    executor = MigrationExecutor(connections[using])
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        record_definitions()


class LineageConfig(AppConfig):
    name = "portal.lineage"
    verbose_name = "Access"

    def ready(self) -> None:
        post_migrate.connect(_record_after_migrating, self)
