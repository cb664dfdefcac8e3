from typing import Any

from django.db.models.signals import pre_delete

from portal.buses.models import Bus
from portal.configuration.changes import IMPACTS
from portal.history.models import Recording
from portal.history.retention import rolling_impact


def _on_bus_delete(instance: Any, **signal: Any) -> None:
    Recording.objects.filter(bus=instance).update(has_lost_bus=True)


IMPACTS.register(rolling_impact)
pre_delete.connect(_on_bus_delete, Bus)
