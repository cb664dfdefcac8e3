from typing import Any

from django.apps import AppConfig, apps
from django.db.models.signals import post_delete, post_save

from portal.runtime.notices import announce_configuration_change


def _on_save(**signal: Any) -> None:
    announce_configuration_change()


def _on_delete(instance: Any, **signal: Any) -> None:
    apps.get_model("traffic", "DeletedBus").objects.create(name=instance.name)
    announce_configuration_change()


class TrafficConfig(AppConfig):
    name = "portal.traffic"
    verbose_name = "Configuration"

    def ready(self) -> None:
        post_save.connect(_on_save, self.get_model("Bus"))
        post_delete.connect(_on_delete, self.get_model("Bus"))
