from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save

from portal.runtime.notices import announce_access_change


def _on_access_change(created: bool = False, update_fields: Any = None, **signal: Any) -> None:
    if not created and update_fields != {"last_login"}:
        announce_access_change()


class AccountsConfig(AppConfig):
    name = "portal.accounts"
    verbose_name = "Access"

    def ready(self) -> None:
        for model in (self.get_model("User"), self.get_model("Token")):
            post_save.connect(_on_access_change, model)
            post_delete.connect(_on_access_change, model)
