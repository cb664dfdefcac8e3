"""Plans, losses, stale saves and reverts, which are the same for every kind of thing."""

import pytest

from portal.accounts.models import AuditEntry, User
from portal.buses.models import Bus
from portal.buses.services import BUSES
from portal.buses.specs import BusSpec
from portal.configuration import sections
from portal.configuration.audit.revert import revert
from portal.configuration.differences import differences
from portal.configuration.plans import DRY_RUN, Loss, LossError, StaleError, Terms
from portal.core.errors import ConflictError
from portal.streams.models import Adapter, Stream
from portal.streams.services import STREAMS
from tests.support.configuration import ADMIN, apply, planned, shown_form

pytestmark = pytest.mark.django_db

FLOW = """
streams: [{name: S, columns: {a: long}, description: first}]
adapters: [{name: in, direction: input, bus: local, subject: s, stream: S}]
"""


@pytest.fixture
def boss(client):
    client.force_login(User.objects.create(username="boss", role="admin"))
    apply(FLOW)
    return client


@pytest.fixture
def costly(monkeypatch):
    """Any change to a stream loses rows, and more of them each time that it is planned."""
    amounts = iter(range(1000, 2000))
    monkeypatch.setattr(
        STREAMS, "consequences", lambda stored, row: [Loss(f"stream {stored}", f"{next(amounts):,} rows")]
    )


def form_address():
    return f"/admin/streams/stream/{Stream.objects.get().pk}/change/"


def test_dry_run_says_all_and_changes_nothing():
    apply(FLOW, "buses: [{name: b, kind: local, writable: true, description: kept}]")
    before, entries = sections.export(ADMIN), AuditEntry.objects.count()
    edit = FLOW.replace("subject: s", "subject: t"), "buses: [{name: b, kind: local}, {name: c, kind: local}]"
    lines = list(planned(*edit, dry_run=True).lines())
    assert (sections.export(ADMIN), AuditEntry.objects.count()) == (before, entries)
    assert lines[:7] == [
        "bus b changed",
        "  writable: true → false (back to its default)",
        "  description: kept → none (back to its default)",
        "bus c created",
        "stream S unchanged",
        "adapter in changed",
        "  subject: s → t",
    ]
    assert "adapter in restarts" in lines
    assert list(planned(*edit).lines()) == lines


def test_loss_refuses_the_whole_change_until_it_is_accepted(costly):
    apply(FLOW)
    edit = "buses: [{name: c, kind: local}]", FLOW.replace("first", "second")
    with pytest.raises(LossError, match="stream S loses 1,000 rows"):
        apply(*edit)
    assert not Bus.objects.filter(name="c").exists()
    assert planned(*edit, dry_run=True).losses == [Loss("stream S", "1,001 rows")]
    assert apply(*edit, drop_data=True)["stream S"] == "changed"


def test_deleting_accepts_the_loss_of_its_own_data(costly):
    apply("streams: [{name: S, columns: {a: long}}]")
    assert STREAMS.delete_named(ADMIN, "S").losses == [Loss("stream S", "1,000 rows")]
    assert not Stream.objects.exists()


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": 1}, {"a": 1}, []),
        ({"a": 1}, {"a": True}, ["a: 1 → true"]),
        ({"a": "x"}, {"a": ""}, ['a: x → ""']),
        ({"c": {"a": "long", "b": "long"}}, {"c": {"a": "float", "b": "long"}}, ["c.a: long → float"]),
        ({"c": {"a": 1, "b": 2}}, {"c": {"b": 2, "a": 1}}, ["order of c: a, b → b, a"]),
        ({"xml": "one\ntwo\nthree"}, {"xml": "one\n2\nthree"}, ["xml: two → 2"]),
        ({"panels": [{"x": 1}, {"x": 2}]}, {"panels": [{"x": 1}]}, ['panels: {"x": 2} → none']),
    ],
)
def test_differences_name_only_what_changed(before, after, expected):
    assert list(map(str, differences(before, after))) == expected


def test_audit_list_holds_no_secret():
    for password in ("first-s3cret", "second-s3cret"):
        apply(f"buses: [{{name: n, kind: nats, url: 'nats://a:1', user: u, password: {password}}}]")
    BUSES.delete_named(ADMIN, "n")
    assert AuditEntry.objects.get(action="change").detail == "secrets changed; from 1.yaml"
    assert "s3cret" not in str(list(AuditEntry.objects.values()))


def test_stale_save_is_refused_with_the_difference():
    def save(description, version):
        spec = BusSpec(name="b", kind="local", description=description)
        return BUSES.save(ADMIN, spec, terms=Terms(version=version)).step.version

    opened = save("first", "")
    save("theirs", opened)
    with pytest.raises(StaleError, match="bus b has been saved by tester at") as refused:
        save("mine", opened)
    assert list(map(str, refused.value.differences)) == ["description: theirs → mine"]
    latest = save("mine", refused.value.version)
    with pytest.raises(StaleError, match="exists already"):
        save("new", "")
    BUSES.delete_named(ADMIN, "b")
    with pytest.raises(StaleError, match="has been deleted"):
        save("mine", latest)
    assert save("mine", "") != latest


def test_admin_asks_before_a_loss(boss, costly):
    form = shown_form(boss, form_address()) | {"description": "second"}
    page = boss.post(form_address(), form)
    assert "</strong> loses 1,000 rows" in page.text
    assert boss.post(form_address(), form | {"_accept": "another plan"}).status_code == 200
    assert Stream.objects.get().description == "first"
    boss.post(form_address(), form | {"_accept": page.context["adminform"].form.plan.digest})
    assert Stream.objects.get().description == "second"


def test_admin_shows_the_plan_and_the_users(boss):
    page = boss.post(
        form_address(), shown_form(boss, form_address()) | {"description": "second", "_plan": ""}
    )
    assert "<ins>second</ins>" in page.text
    assert ">adapter in</a>" in page.text
    assert Stream.objects.get().description == "first"


def test_admin_refuses_a_stale_save(boss):
    opened = boss.get(form_address()).context["adminform"].form.read_version
    form = shown_form(boss, form_address()) | {"description": "mine", "_version": opened}
    apply(FLOW.replace("first", "theirs"))
    page = boss.post(form_address(), form)
    assert all(each in page.text for each in ("saved by tester", "<del>theirs</del>", "<ins>mine</ins>"))
    boss.post(form_address(), form | {"_version": page.context["adminform"].form.stored_version})
    assert Stream.objects.get().description == "mine"


def test_admin_refuses_a_stale_save_of_a_user(boss):
    address = f"/admin/accounts/user/{User.objects.create(username='ada', role='admin').pk}/change/"
    form = shown_form(boss, address) | {"_version": boss.get(address).context["adminform"].form.read_version}
    assert boss.post(address, form | {"role": "viewer"}).status_code == 302
    assert "<del>viewer</del>" in boss.post(address, form | {"username": "ada2"}).text
    assert User.objects.get(username="ada").role == "viewer"
    assert AuditEntry.objects.first().detail == "role: admin → viewer"


def test_revert_undoes_a_whole_change_and_leaves_later_edits():
    apply(FLOW)
    before = sections.export(ADMIN)
    apply(
        "buses: [{name: b, kind: local}]",
        "streams: [{name: S, columns: {a: long}}, {name: U, columns: {a: long}}]",
        "adapters: [{name: in, direction: input, bus: b, subject: s, stream: U}]",
    )
    entry = AuditEntry.objects.first()
    apply("adapters: [{name: in, direction: input, bus: b, subject: later, stream: U}]")
    expected = {"stream S": "changed", "adapter in": "changed", "stream U": "deleted", "bus b": "deleted"}
    assert revert(ADMIN, entry.pk, DRY_RUN).results == expected
    assert revert(ADMIN, entry.pk, Terms(drop_data=True)).results == expected
    assert sections.export(ADMIN) == before.replace("subject: s\n", "subject: later\n")


def test_admin_reverts_a_deletion(boss):
    before = sections.export(ADMIN)
    address = f"/admin/streams/adapter/{Adapter.objects.get().pk}/delete/"
    assert "Adapter in</strong> is deleted" in boss.get(address).text
    boss.post(address, {"post": "yes"})
    entry = AuditEntry.objects.get(action="delete")
    address = f"/admin/accounts/auditentry/{entry.pk}/revert/"
    assert address in boss.get("/admin/accounts/auditentry/").text
    boss.post(address, {"_accept": boss.get(address).context["plan"].digest})
    assert sections.export(ADMIN) == before
    with pytest.raises(ConflictError, match="has been made again since"):
        revert(ADMIN, entry.pk)
