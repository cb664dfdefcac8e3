from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save

from portal.runtime.notices import announce_configuration_change


def _on_change(**signal: Any) -> None:
    announce_configuration_change()


class ProgramsConfig(AppConfig):
    name = "portal.programs"

    def ready(self) -> None:
        post_save.connect(_on_change, self.get_model("Program"))
        post_delete.connect(_on_change, self.get_model("Program"))
