import pytest

from portal.accounts.audit import command_line_principal
from portal.accounts.models import AuditEntry, RestrictedRole, Token, User
from portal.buses.access import readable_buses
from portal.buses.models import Bus
from portal.configuration.items import ConfigurationError, Source
from portal.configuration.sections import apply, export
from portal.history.access import open_recordings
from portal.history.models import Recording
from tests.support.configuration import shown_form

pytestmark = pytest.mark.django_db

SUPPORT = """
roles:
  - name: support
    level: operator
    buses: [{bus: local, subjects: ["orders.>"], exclude: orders.audit, publish: orders.test}]
    masks: [{fields: [card, customer.name]}, {fields: iban, bus: local, subject: "orders.pay.>"}]
    streams: [Orders, Demo*]
"""


def configure(text):
    return apply(command_line_principal(), [Source("a.yaml", text)]).results


@pytest.fixture(autouse=True)
def _local_bus():
    Bus.objects.get_or_create(name="local", kind="local")


@pytest.mark.parametrize(
    ("role", "problem"),
    [
        ("{name: admin}", "only viewer and operator can be restricted"),
        ("{name: viewer, level: operator}", "the name and the level viewer"),
        ("{name: a, masks: [{fields: card, bus: locl}]}", "did you mean local"),
        ("{name: a, masks: [{fields: card, subject: a.b}]}", "name the bus"),
        ("{name: a, masks: [{field: card}]}", "did you mean fields"),
        ("{name: a, masks: [{fields: 'card, iban'}]}", "write names in a list"),
        ("{name: a, buses: [{bus: local, subjects: 'a.>.b'}]}", "before its end"),
        ("{name: a, buses: [{bus: local, subjects: }]}", "this is empty"),
        ("{name: a, buses: [{bus: local}, {bus: local}]}", "given twice"),
        ("{name: a, buses: [{bus: local, publish: a}]}", "a viewer cannot publish"),
        ("{name: a, tables: 'A*B'}", "before its end"),
    ],
)
def test_mistake_is_refused(role, problem):
    with pytest.raises(ConfigurationError, match=f"a.yaml, line 1.*{problem}"):
        configure(f"roles: [{role}]")


def test_export_and_the_admins_form_keep_a_role_as_it_is(client):
    configure(SUPPORT)
    assert configure(export(command_line_principal()))["role support"] == "unchanged"
    client.force_login(User.objects.create(username="boss", role="admin"))
    role = RestrictedRole.objects.get()
    address = f"/admin/accounts/restrictedrole/{role.pk}"
    shown = shown_form(client, f"{address}/change/")
    assert client.post(f"{address}/change/", shown).status_code == 302
    assert RestrictedRole.objects.get().rules == role.rules
    assert b"did you mean local" in client.post(f"{address}/change/", shown | {"buses": "bus: locl"}).content

    Token.objects.create(name="helper", role="support")
    assert b"token helper" in client.post(f"{address}/delete/", {"post": "yes"}).content
    assert RestrictedRole.objects.exists()


def test_saving_a_role_again_opens_a_bus_of_a_new_kind_and_audits_each_setting(client):
    configure("roles: [{name: a, buses: [{bus: local}], streams: A}]")
    Bus.objects.update(kind="mqtt")
    client.force_login(User.objects.create(username="boss", role="admin"))
    address = f"/admin/accounts/restrictedrole/{RestrictedRole.objects.get().pk}/change/"
    client.post(address, shown_form(client, address))
    assert [bus.name for bus in readable_buses(Token(role="a").principal)] == ["local"]
    client.post(address, shown_form(client, address) | {"streams": "A\r\nB"})
    assert AuditEntry.objects.first().detail == "streams: A → A, B"


def test_grants_match_whole_names_or_an_open_ending():
    configure(SUPPORT)
    principal = Token(role="support").principal
    names = ["Orders", "orders", "Orders2", "Demo", "DemoCalls", "MyDemo"]
    assert [name for name in names if principal.is_granted("streams", name)] == [
        "Orders",
        "Demo",
        "DemoCalls",
    ]
    assert not principal.is_granted("tables", "Orders")


def test_doubt_closes_the_door():
    configure(SUPPORT)
    assert [bus.name for bus in readable_buses(Token(role="support").principal)] == ["local"]
    Bus.objects.update(kind="mqtt")
    assert readable_buses(Token(role="support").principal) == []
    assert readable_buses(Token(role="deleted").principal) == []


def test_built_in_role_can_be_restricted():
    configure("roles: [{name: viewer, buses: [{bus: '*'}], masks: [{fields: card}]}]")
    assert Token(role="viewer").principal.restriction.masks[0].fields == ("card",)
    assert Token(role="operator").principal.restriction is None


def test_recording_of_a_deleted_bus_and_a_replayed_list_are_closed():
    configure("roles: [{name: a, buses: [{bus: local}], recordings: '*'}]")
    bus = Bus.objects.create(name="closed", kind="local")
    Recording.objects.create(name="of the bus", bus=bus)
    Recording.objects.create(name="a list", purpose=Recording.REPLAYED)
    Recording.objects.create(name="a file")
    bus.delete()
    assert [each.name for each in open_recordings(Token(role="a").principal)] == ["a file"]
    assert open_recordings(Token(role="viewer").principal).count() == 3
