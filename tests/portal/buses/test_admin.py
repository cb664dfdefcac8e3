import pytest

from portal.accounts.models import AuditEntry, User
from portal.buses.models import Bus
from portal.buses.options import set_options
from portal.core.encryption import STORED
from tests.support.areas.bus_form import bus_form, saved_by
from tests.support.servers import free_port

pytestmark = pytest.mark.django_db


@pytest.fixture
def saved():
    bus = Bus(name="a", kind="nats", subjects=[])
    set_options(bus, {"url": f"127.0.0.1:{free_port()}", "token": "sesame"})
    bus.save()
    return bus


def test_bus_that_browses_nothing_stays_so_and_a_new_one_browses_everything(saved):
    assert saved_by(bus_form({"nats_url": "host"}, instance=saved)).subjects == []
    assert saved_by(bus_form({"name": "b", "kind": "local"})).subjects == [">"]


def test_saving_under_a_wrong_key_is_refused(saved, settings):
    settings.SECRET_KEY = "another"
    assert "another secret key" in str(bus_form({"nats_url": "host"}, instance=saved).errors)


def test_stored_secret_is_tested_only_at_its_own_address_and_tests_are_audited(saved, client):
    client.force_login(User.objects.create(username="boss", role="admin"))
    own, other = saved.options["url"], f"nats://127.0.0.1:{free_port()}"

    def outcome(url, token):
        form = {"nats_url": url, "nats_token": token}
        return client.post(f"/admin/traffic/bus/test/?id={saved.pk}", form).json()["steps"][-1]["text"]

    assert "enter this again" in outcome(other, STORED)
    assert "cannot connect" in outcome(other, "sesame")
    assert "cannot connect" in outcome(own, STORED)
    tests = AuditEntry.objects.filter(action="test", target="bus a")
    assert [entry.detail for entry in tests] == [own, other]
