from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_delete

from portal.runtime.notices import announce_changes_of


def _on_delete(instance: Any, **signal: Any) -> None:
    from bus.log.store import LOG_PREFIX
    from portal.metrics.posting import posted_log_name
    from portal.runtime.models import Purge

    Purge.objects.create(
        owner=f"metric schema {instance}", patterns=[f"{LOG_PREFIX}{posted_log_name(instance.pk)}:*"]
    )


class MetricsConfig(AppConfig):
    name = "portal.metrics"
    verbose_name = "Configuration"

    def ready(self) -> None:
        from portal.lineage.services import DEFINITIONS
        from portal.metrics.checks import schema_problems, stream_readers
        from portal.metrics.origins import schema_edges
        from portal.streams.dataflow import OTHER_CHECKS
        from portal.streams.plumbing import OTHER_READERS

        DEFINITIONS.append(schema_edges)
        OTHER_CHECKS.append(schema_problems)
        OTHER_READERS.append(stream_readers)
        for model in map(self.get_model, ("Schema", "Watch")):
            announce_changes_of(model)
        post_delete.connect(_on_delete, self.get_model("Schema"))
