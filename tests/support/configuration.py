"""Applying YAML in process."""

from portal.accounts.roles import Principal, Role
from portal.configuration import sections
from portal.configuration.items import Source
from portal.configuration.plans import Terms

ADMIN = Principal("tester", Role.ADMIN)


def planned(*texts, folder=None, **terms):
    sources = [Source(f"{n}.yaml", text, folder) for n, text in enumerate(texts, 1)]
    return sections.apply(ADMIN, sources, Terms(**terms))


def apply(*texts, **options):
    return planned(*texts, **options).results


def shown_form(client, address):
    """What a browser would send back from an admin's page that nobody has touched."""
    values = {field.name: field.value() for field in client.get(address).context["adminform"].form}
    return {name: value for name, value in values.items() if value is not None and value is not False}
