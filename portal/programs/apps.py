from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_delete

from portal.runtime.notices import announce_changes_of


def _on_delete(instance: Any, **signal: Any) -> None:
    from portal.programs.running import retained_owner
    from portal.runtime.models import Purge
    from portal.traffic.retained import retained_key

    Purge.objects.create(owner=f"program {instance}", patterns=[retained_key(retained_owner(instance.pk))])


class ProgramsConfig(AppConfig):
    name = "portal.programs"

    def ready(self) -> None:
        announce_changes_of(self.get_model("Program"))
        post_delete.connect(_on_delete, self.get_model("Program"))
