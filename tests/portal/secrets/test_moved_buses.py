"""No secret of a bus, or of a program's own transport, follows a change of address."""

import pytest

from bus.errors import BusboardError
from bus.transports import KINDS
from portal.accounts.roles import Principal, Role
from portal.buses.models import Bus
from portal.configuration.items import ConfigurationError
from portal.core.encryption import STORED, decrypt
from portal.programs.models import Program
from portal.programs.schemas import SaveProgram
from portal.programs.services import save_program
from tests.support.areas.bus_form import bus_form, saved_by
from tests.support.configuration import ADMIN, apply

pytestmark = pytest.mark.django_db

MOVED = "password: the address has changed"


def bus(kind, url, more=""):
    return f"buses: [{{name: a, kind: {kind}, url: '{url}', user: u{more}}}]"


def program(kind, url, more=""):
    transport = f"{{kind: {kind}, url: '{url}', user: u{more}}}"
    return f"programs: [{{name: a, kind: subscriber, subject: x, transport: {transport}}}]"


def test_every_kind_with_a_secret_keeps_its_address_in_url():
    for kind in KINDS.values():
        if any(option.secret for option in kind.options):
            assert "url" in [option.name for option in kind.options if option.required]


@pytest.mark.parametrize("kept", ["", ", password: (stored)"])
@pytest.mark.parametrize("thing", [bus, program])
@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("nats", "one", "two"),
        ("nats", "one", "one:4223"),
        ("nats", "one", "one, two"),
        ("nats", "tls://one", "nats://one"),
        ("mqtt", "one", "two"),
        ("mqtt", "mqtts://one:1883", "mqtt://one:1883"),
        ("redis", "one", "u@two"),
        ("redis", "rediss://one", "redis://one"),
    ],
)
def test_new_address_needs_the_secret_again(thing, kind, before, after, kept):
    apply(thing(kind, before, ", password: sesame"))
    with pytest.raises(ConfigurationError, match=MOVED):
        apply(thing(kind, after, kept))
    assert list(apply(thing(kind, before, kept)).values()) == ["unchanged"]
    assert list(apply(thing(kind, after, ", password: sesame")).values()) == ["changed"]


@pytest.mark.parametrize("after", ["NATS://One:4222, two", "two, one", "two", "u:sesame@three"])
def test_same_servers_or_a_login_in_the_url_need_nothing_more(after):
    apply(bus("nats", "one, two", ", password: sesame"))
    apply(bus("nats", after))
    assert Bus.objects.get(name="a").stored_secrets() == {"password": "sesame"}


def test_refusal_names_every_secret_and_emptying_them_is_accepted():
    apply(bus("nats", "one", ", password: sesame, token: open"))
    with pytest.raises(ConfigurationError, match=f"{MOVED}.*same goes for token"):
        apply(bus("nats", "two"))
    apply(bus("nats", "two", ", password: new, token: ''"))
    assert Bus.objects.get(name="a").stored_secrets() == {"password": "new"}


def test_programs_secret_does_not_follow_a_change_of_kind():
    apply(program("nats", "one:1883", ", password: sesame"))
    with pytest.raises(ConfigurationError, match=MOVED):
        apply(program("mqtt", "one:1883"))
    assert decrypt(Program.objects.get().secrets) == {"password": "sesame"}


@pytest.mark.parametrize("secret", ["sesame", "env:BUS_PASSWORD"])
def test_form_that_comes_back_with_only_a_new_address_is_refused(secret):
    apply(bus("nats", "one", f", password: '{secret}'"))

    def posted(**changes):
        shown = bus_form(instance=Bus.objects.get(name="a")).initial
        assert shown["nats_password"] == STORED
        given = {name: value for name, value in shown.items() if name.startswith("nats_")}
        return bus_form(given | changes, instance=Bus.objects.get(name="a"))

    assert "enter this again" in posted(nats_url="two").errors["nats_password"][0]
    for form in (posted(), posted(nats_url="two", nats_password=secret)):
        saved = saved_by(form)
        assert saved.stored_secrets() | saved.secret_variables() == {"password": secret}


def test_programs_editor_keeps_a_variable_only_for_the_same_address():
    apply(program("nats", "one", ", password: 'env:BUS_PASSWORD'"))
    opened = Program.objects.get().for_editing()
    save_program(Principal("olga", Role.OPERATOR), "a", SaveProgram(program=opened))
    assert Program.objects.get().definition().transport["password"] == "env:BUS_PASSWORD"
    opened.transport["url"] = "two"
    with pytest.raises(BusboardError, match=MOVED):
        save_program(ADMIN, "a", SaveProgram(program=opened))
