from typing import Any

from django.db.models.signals import post_delete

from portal.core.db.notices import announce_changes_of
from portal.lineage.services import EDGE_SOURCES
from portal.runtime.models import Purge
from portal.streams.log.keys import key_patterns
from portal.streams.models import Adapter, Query, Stream
from portal.streams.origins import stream_edges


def _on_delete(instance: Any, **signal: Any) -> None:
    if patterns := key_patterns(instance):
        Purge.objects.create(owner=f"{instance._meta.verbose_name} {instance}", patterns=patterns)


EDGE_SOURCES.register(stream_edges)
for model in (Stream, Adapter, Query):
    announce_changes_of(model)
    post_delete.connect(_on_delete, model)
