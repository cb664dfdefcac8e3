from contextlib import suppress
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_delete, post_save

from bus.redis_client import REDIS_FAILURES
from portal.runtime.notices import announce_configuration_change


def _purge_now() -> None:
    from portal.runtime.purges import purge_overdue

    with suppress(*REDIS_FAILURES):  # the workers do it before they start its bridge
        purge_overdue()


def _on_save(instance: Any, created: bool, **signal: Any) -> None:
    from portal.runtime.purges import hasten

    # A bus's keys hold its name, so a new bus of that name would find what the old one has left.
    if created and hasten(f"bus {instance}") and settings.REDIS_URL:
        transaction.on_commit(_purge_now)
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
