from typing import Any

from django.db.models.signals import post_delete, post_save

from portal.accounts.models import RestrictedRole, SignOn, Token, User
from portal.core.db.notices import announce_access_change


def _on_access_change(sender: Any, created: bool = False, update_fields: Any = None, **signal: Any) -> None:
    # A new role may restrict a built-in one, which people have already.
    if (not created or sender is RestrictedRole) and update_fields != {"last_login"}:
        announce_access_change()


for model in (User, Token, RestrictedRole, SignOn):
    post_save.connect(_on_access_change, model)
    post_delete.connect(_on_access_change, model)
