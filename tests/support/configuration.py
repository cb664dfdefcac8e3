"""Applying YAML in process."""

from portal.accounts.roles import Principal, Role
from portal.configuration import sections
from portal.configuration.items import Source

ADMIN = Principal("tester", Role.ADMIN)


def apply(*texts, folder=None):
    return dict(sections.apply(ADMIN, [Source(f"{n}.yaml", text, folder) for n, text in enumerate(texts, 1)]))
