from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save

from portal.runtime.notices import announce_access_change


def _on_access_change(sender: Any, created: bool = False, update_fields: Any = None, **signal: Any) -> None:
    # A new role may restrict a built-in one, which people have already.
    if (not created or sender.__name__ == "RestrictedRole") and update_fields != {"last_login"}:
        announce_access_change()


class AccountsConfig(AppConfig):
    name = "portal.accounts"
    verbose_name = "Access"

    def ready(self) -> None:
        for model in map(self.get_model, ("User", "Token", "RestrictedRole", "SignOn")):
            post_save.connect(_on_access_change, model)
            post_delete.connect(_on_access_change, model)
