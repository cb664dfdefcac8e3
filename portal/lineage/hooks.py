from typing import Any

from django.apps import apps
from django.db import connections
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate

from portal.lineage.services import record_definitions


def _record_after_migrating(using: str, **signal: Any) -> None:
    executor = MigrationExecutor(connections[using])
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        record_definitions()


post_migrate.connect(_record_after_migrating, apps.get_app_config("lineage"))
