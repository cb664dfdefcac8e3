"""What the API gives of a thing, it takes back unchanged, and without learning or moving a secret."""

import pytest

from portal.accounts.models import User
from tests.support.configuration import apply

# The API's routes reach the database from other threads.
pytestmark = pytest.mark.django_db(transaction=True, serialized_rollback=True)

YAML = """
variables: [{name: a, values: {to: a}}]
databases: [{name: a, url: "postgresql://u:sesame@db.invalid/crm"}]
programs: [{name: a, kind: subscriber, subject: a, transport: {kind: nats, url: one, user: u, password: sesame}}]
lists: [{name: a, messages: '{"subject": "a", "fields": {"px": 5.0}}'}]
comparisons: [{name: a, tolerances: [{relative: 1e-6}]}]
dashboards: [{name: a, range: 5m, panels: [{kind: alerts}, {kind: feed, bus: local}]}]
roles: [{name: a, buses: [{bus: local, subjects: []}], masks: [{fields: card}]}]
sign_on: [{name: a, issuer: "https://one.invalid", client_id: a, client_secret: sesame, groups: {z: a, b: viewer}}]
"""


def test_each_thing_comes_back_unchanged(client):
    apply(YAML)
    client.force_login(User.objects.create(username="boss", role="admin"))

    def put(section, body):
        return client.put(f"/api/v1/configuration/{section}/a", body, "application/json").json()

    shown = {}
    for section in (line.partition(":")[0] for line in YAML.strip().splitlines()):
        shown[section] = client.get(f"/api/v1/configuration/{section}/a").json()
        assert list(put(section, shown[section])["results"].values()) == ["unchanged"], section
    assert "sesame" not in str(shown)

    moved = {"transport": shown["programs"]["transport"] | {"url": "two"}}
    for section, change, problem in [
        ("programs", moved, "the address has changed"),
        ("sign_on", {"issuer": "https://two.invalid"}, "the address has changed"),
        ("roles", {"buses": [{"bus": "local", "publish": ["a"]}]}, "a viewer cannot publish"),
        ("lists", {"messages": [{"subject": "a"}]}, "expected message lines"),
    ]:
        assert problem in put(section, shown[section] | change)["detail"]
