from typing import Any

from django.db.models.signals import pre_delete

from portal.buses.models import Bus
from portal.history.models import Recording


def _on_bus_delete(instance: Any, **signal: Any) -> None:
    Recording.objects.filter(bus=instance).update(has_lost_bus=True)


pre_delete.connect(_on_bus_delete, Bus)
