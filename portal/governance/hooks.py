from collections.abc import Iterator

from portal.accounts.models import RestrictedRole
from portal.accounts.restrictions import Granted
from portal.configuration.changes import REFERENCES
from portal.configuration.plans import Reference
from portal.configuration.services import admin_address

_NOUNS: dict[Granted, str] = {
    "streams": "stream",
    "tables": "table",
    "metrics": "metric schema",
    "alerts": "rule",
    "recordings": "recording",
    "dashboards": "dashboard",
}


def _references() -> Iterator[Reference]:
    """What a role names. A name with an open ending stands for no thing in particular."""
    for role in RestrictedRole.objects.all():
        given, href = role.restriction, admin_address(role)
        named = [f"{noun} {name}" for key, noun in _NOUNS.items() for name in getattr(given, key)]
        for used in (*named, *(f"bus {name}" for name, _ in given.kinds)):
            yield Reference(f"role {role}", used, is_required=False, href=href)


REFERENCES.register(_references)
