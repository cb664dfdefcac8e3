from typing import Any

from django.apps import AppConfig, apps
from django.db.models.signals import pre_delete


def _on_bus_delete(instance: Any, **signal: Any) -> None:
    from portal.recordings.models import Recording

    Recording.objects.filter(bus=instance).update(has_lost_bus=True)


class RecordingsConfig(AppConfig):
    name = "portal.recordings"

    def ready(self) -> None:
        pre_delete.connect(_on_bus_delete, apps.get_model("traffic", "Bus"))
