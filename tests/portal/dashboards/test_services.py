"""Dashboards through the API, the YAML and the admin."""

import pytest
from django.test import Client

from portal.accounts.models import User
from portal.configuration.items import ConfigurationError
from portal.configuration.sections import export
from portal.dashboards.models import Dashboard
from tests.support.configuration import ADMIN, apply, shown_form

# The API's routes reach the database from other threads.
pytestmark = pytest.mark.django_db(transaction=True, serialized_rollback=True)

CHART = {"kind": "chart", "hierarchy": "BusTraffic/Messages/ByBus", "measurement": "Bytes"}
PATH = "/api/v1/dashboards/d"


def browser(role):
    client = Client()
    client.force_login(User.objects.create(username=role, role=role))
    return client


def put(client, **body):
    return client.put(PATH, body, "application/json")


def test_second_save_of_one_version_is_a_conflict():
    operator, admin = browser("operator"), browser("admin")
    assert put(operator, panels=[CHART], home=True).json()["home"] is False
    assert put(admin, title="First", version=1).json()["version"] == 2
    assert put(operator, title="Second", version=1).status_code == 409
    assert admin.get(PATH).json()["title"] == "First"
    refusal = put(operator, version=2, panels=[CHART, CHART | {"measurement": "Byte"}]).json()
    assert refusal["detail"] == "panel 2: there is no measurement Byte; did you mean Bytes?"
    assert operator.delete(PATH).status_code == 204
    assert put(operator, title="Again").json()["version"] > 2
    stale = put(admin, title="Late", version=1).json()
    assert "saved by operator" in stale["detail"]
    assert [(each["before"], each["after"]) for each in stale["differences"]] == [("Again", "Late")]
    tried = admin.put(
        f"{PATH}?dry_run=true&version={stale['version']}", {"title": "Late"}, "application/json"
    )
    assert (tried.json()["results"], admin.get(PATH).json()["title"]) == ({"dashboard d": "changed"}, "Again")


def test_yaml_stacks_panels_and_reads_back():
    panels = [CHART, {"kind": "alerts", "severity": "critical"}, {"kind": "alerts", "x": 6, "y": 0}]
    apply(f"dashboards: [{{name: d, range: 5m, panels: {panels}}}]")
    operator = browser("operator")
    assert [each["y"] for each in operator.get(PATH).json()["panels"]] == [0, 4, 0]
    assert (operator.delete(PATH).status_code, put(operator, version=1).status_code) == (403, 403)
    assert "range: 5m" in export(ADMIN)
    apply(export(ADMIN))
    assert operator.get(PATH).json()["version"] == 1
    with pytest.raises(ConfigurationError, match="line 1: dashboard 'd': panels: panel 1: it reaches past"):
        apply("dashboards: [{name: d, panels: [{kind: alerts, x: 8}]}]")


def test_admins_form_keeps_the_panels():
    apply(f"dashboards: [{{name: d, panels: [{CHART}]}}, {{name: old, home: true}}]")
    admin, before = browser("admin"), Dashboard.objects.get(name="d")
    address = f"/admin/dashboards/dashboard/{before.pk}/change/"
    form = shown_form(admin, address) | {"range": "2m", "home": "on", "owner": "olga"}
    plan = admin.post(address, form).context["adminform"].form.plan
    assert plan.results == {"dashboard d": "changed", "dashboard old": "changed"}
    admin.post(address, form | {"_accept": plan.digest})
    after = Dashboard.objects.get(home=True)
    assert (after.panels, after.range_seconds, after.owner) == (before.panels, 120, "olga")
