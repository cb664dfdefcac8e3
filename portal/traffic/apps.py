from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save

from portal.runtime.notices import announce_configuration_change


def _on_save(instance: Any, **signal: Any) -> None:
    from portal.runtime.models import Purge

    # A bus's keys hold its name, so a new bus of that name is using them again.
    Purge.objects.filter(owner=f"bus {instance}").delete()
    announce_configuration_change()


def _on_delete(instance: Any, **signal: Any) -> None:
    from portal.runtime.models import Purge
    from portal.traffic.keys import key_patterns

    Purge.objects.create(owner=f"bus {instance}", patterns=key_patterns(instance.name))
    announce_configuration_change()


class TrafficConfig(AppConfig):
    name = "portal.traffic"
    verbose_name = "Configuration"

    def ready(self) -> None:
        post_save.connect(_on_save, self.get_model("Bus"))
        post_delete.connect(_on_delete, self.get_model("Bus"))
