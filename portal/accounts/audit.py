"""The record of who sent and who changed what."""

import getpass
import os

from django.db.models import Model

from portal.accounts.models import AuditEntry
from portal.accounts.roles import Principal, Role


def audit(principal: Principal, action: str, target: str, detail: str = "") -> AuditEntry:
    return AuditEntry.objects.create(
        actor=principal.name[:200], action=action, target=target[:200], detail=detail
    )


def target_of(instance: Model) -> str:
    return f"{instance._meta.verbose_name} {instance}"


def last_saved(target: str) -> str:
    entry = AuditEntry.objects.filter(target=target[:200], action__in=("create", "change")).first()
    return f"has been saved by {f'{entry.actor} at {entry.time:%H:%M:%S} UTC' if entry else 'someone else'}"


def command_line_principal() -> Principal:
    """Whoever can open the database can do anything to it, so the command line is an admin."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid {os.getuid()}"
    return Principal(f"{user} (command line)", Role.ADMIN)
