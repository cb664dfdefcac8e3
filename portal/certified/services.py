from collections.abc import Iterable

from django.db import transaction

from bus.redis.client import KEY_PREFIX
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.certified.models import Correspondent
from portal.core.db.notices import announce, announce_configuration_change
from portal.core.errors import NotFoundError

# A topic: an admin has removed a listener.
REMOVALS = f"{KEY_PREFIX}certified-removals"


@transaction.atomic
def remove_listener(principal: Principal, correspondent_id: int, name: str) -> None:
    principal.require(Role.ADMIN)
    row = Correspondent.objects.select_for_update().filter(pk=correspondent_id).first()
    if row is None or name not in [each["name"] for each in row.listeners]:
        raise NotFoundError(f"correspondent {row or correspondent_id} has no listener {name[:60]!r}")
    row.removing = [*row.removing, name]
    row.save(update_fields=["removing"])
    announce(REMOVALS)
    audit(principal, "delete", f"correspondent {row}", f"its listener {name}")


def set_delivering(component: str, is_delivering: bool) -> None:
    if (
        Correspondent.objects.filter(component=component)
        .exclude(is_delivering=is_delivering)
        .update(is_delivering=is_delivering)
    ):
        announce_configuration_change()


@transaction.atomic
def delete_correspondents(principal: Principal, rows: Iterable[Correspondent]) -> None:
    principal.require(Role.ADMIN)
    for row in rows:
        audit(principal, "delete", f"correspondent {row}")
        row.delete()
    announce_configuration_change()
