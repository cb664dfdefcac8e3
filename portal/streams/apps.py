from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_delete

from portal.runtime.notices import announce_changes_of


def _on_delete(instance: Any, **signal: Any) -> None:
    from portal.runtime.models import Purge
    from portal.streams.logs import key_patterns

    if patterns := key_patterns(instance):
        Purge.objects.create(owner=f"{instance._meta.verbose_name} {instance}", patterns=patterns)


class StreamsConfig(AppConfig):
    name = "portal.streams"
    verbose_name = "Configuration"

    def ready(self) -> None:
        from portal.lineage.services import DEFINITIONS
        from portal.streams.origins import stream_edges

        DEFINITIONS.append(stream_edges)
        for model in self.get_models():
            announce_changes_of(model)
            post_delete.connect(_on_delete, model)
