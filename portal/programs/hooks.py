from typing import Any

from django.db.models.signals import post_delete

from portal.buses.bridge.retained import retained_key
from portal.core.db.notices import announce_changes_of
from portal.programs.models import Program
from portal.programs.runner import retained_owner
from portal.runtime.models import Purge


def _on_delete(instance: Any, **signal: Any) -> None:
    Purge.objects.create(owner=f"program {instance}", patterns=[retained_key(retained_owner(instance.pk))])


announce_changes_of(Program)
post_delete.connect(_on_delete, Program)
