"""No secret of a destination, the mail server or a sign-on provider follows a change of address."""

import pytest

from bus.errors import BusboardError
from cep.rules import Action, ActionParameter
from portal.accounts.models import SignOn, User
from portal.alerts import schemas
from portal.alerts.actions import catalogue
from portal.alerts.models import Destination, MailServer, Rule
from portal.alerts.notices.destinations import configure, send_test
from portal.alerts.services import save_rule, send_test_notice, shown_spec
from portal.configuration.items import ConfigurationError
from portal.core.encryption import STORED
from tests.support.configuration import ADMIN, apply
from tests.support.peers.receivers import Webhook

pytestmark = pytest.mark.django_db

HOOK = "https://one.example/hook"
MOVED = "the address has changed, and the stored {} does not follow"


def named(url, more=""):
    return f"destinations: [{{name: d, action: webhook, params: {{url: '{url}'{more}}}}}]"


def in_a_rule(url, more=""):
    action = f"{{action: webhook, params: {{url: '{url}'{more}}}}}"
    return f"rules: [{{name: r, monitor: buses, set: rate < 0, actions: [{action}]}}]"


def smtp(address, more=""):
    return f"smtp: {{from: a@example.com, user: u, {address}{more}}}"


@pytest.mark.parametrize("thing", [named, in_a_rule])
@pytest.mark.parametrize("secret", ["Bearer sesame", "env:HOOK"])
@pytest.mark.parametrize(
    "url",
    ["https://two.example/hook", "http://one.example/hook", "https://one.example:8443/hook", f"{HOOK}2"],
)
def test_webhooks_new_address_needs_the_secret_again(thing, secret, url):
    apply(thing(HOOK, f", authorization: '{secret}'"))
    for kept in ("", ", authorization: (stored)"):
        with pytest.raises(ConfigurationError, match=MOVED.format("authorization")):
            apply(thing(url, kept))
        apply(thing(HOOK, f"{kept}, text: 'https://example.com'"))
        assert "authorization" in Destination.objects.get().shown_params
    apply(thing(url, f", authorization: '{secret}'"))
    assert Destination.objects.get().plain_params["url"] == url


def test_neither_a_test_nor_a_redirect_takes_the_secret_elsewhere(started):
    old, new = started(Webhook()), started(Webhook())
    apply(named(old.url, ", authorization: Bearer sesame"))
    action = {"destination": "d", "action": "webhook", "params": {"url": new.url, "authorization": STORED}}
    with pytest.raises(BusboardError, match=MOVED.format("authorization")):
        send_test_notice(ADMIN, schemas.TestRequest(action=action))
    old.status, old.headers = 307, {"Location": new.url}
    assert "answered 307" in send_test(Destination.objects.get()).error
    apply(
        f"destinations: [{{name: d, action: apprise, params: {{url: '{old.url.replace('http', 'json')}'}}}}]"
    )
    assert send_test(Destination.objects.get()).error
    assert (len(old.requests), new.requests) == (2, [])


@pytest.mark.parametrize("change", [{"host": "two"}, {"proxy": "two"}, {"link": "https://two.example"}])
def test_installed_action_is_held_to_it_without_saying_what_its_address_is(monkeypatch, change):
    class Pager(Action):
        name = "pager"
        parameters = (
            *map(ActionParameter, ("host", "proxy")),
            *(ActionParameter(name, secret=True) for name in ("key", "link")),
            ActionParameter("title", tokens=True),
        )

    monkeypatch.setitem(catalogue().actions, "pager", Pager)
    destination = Destination()
    configure(destination, "pager", {"host": "one", "key": "sesame"}, None)
    configure(destination, "pager", {"host": "one", "title": "${rule}"}, None)
    with pytest.raises(BusboardError, match=MOVED.format("key")):
        configure(destination, "pager", {"host": "one"} | change, None)


@pytest.mark.parametrize("address", ["host: two", "host: one, port: 25", "host: one, security: none"])
def test_mail_servers_new_address_needs_the_password_again(address):
    apply(smtp("host: one", ", password: sesame"))
    for kept in ("", ", password: (stored)"):
        with pytest.raises(ConfigurationError, match=MOVED.format("password")):
            apply(smtp(address, kept))
        apply(smtp("host: ONE", kept))
        assert MailServer.objects.get().password == "sesame"
    apply(smtp(address, ", password: new"))
    assert MailServer.objects.get().password == "new"


def test_wrong_key_removes_no_secret_of_a_destination(settings):
    apply(named(HOOK, ", authorization: Bearer sesame"))
    settings.SECRET_KEY = "another"
    with pytest.raises(ConfigurationError, match="another secret key"):
        apply(named(HOOK))
    apply(named(HOOK, ", authorization: Bearer new"))
    assert Destination.objects.get().params()["authorization"] == "Bearer new"


@pytest.mark.parametrize("secret", ["sesame", "env:SOME_SECRET"])
@pytest.mark.parametrize(
    ("model", "text", "address_field", "address", "secret_field"),
    [
        (
            Destination,
            named(HOOK, ", authorization: 'X'"),
            "webhook-url",
            f"{HOOK}2",
            "webhook-authorization",
        ),
        (MailServer, smtp("host: one", ", password: 'X'"), "host", "two", "password"),
        (
            SignOn,
            "sign_on: [{name: s, issuer: 'https://one', client_id: c, client_secret: 'X', default_role: viewer}]",
            "issuer",
            "https://two",
            "client_secret",
        ),
    ],
)
def test_admin_asks_at_the_secrets_field(client, secret, model, text, address_field, address, secret_field):
    apply(text.replace("X", secret))
    client.force_login(User.objects.create(username="boss", role="admin"))
    path = f"/admin/{model._meta.app_label}/{model._meta.model_name}/{model.objects.get().pk}/change/"
    page = client.get(path)
    assert (secret.encode() in page.content) == secret.startswith("env:")
    shown = {field.name: field.value() or "" for field in page.context["adminform"].form}
    assert client.post(path, shown).status_code == 302
    refusal = client.post(path, shown | {address_field: address}).context["adminform"].form.errors
    assert "enter this again" in refusal[secret_field][0]
    assert client.post(path, shown | {address_field: address, secret_field: secret}).status_code == 302


def test_rules_editor_keeps_a_variable_only_for_the_same_address():
    apply(in_a_rule(HOOK, ", authorization: 'env:HOOK'"))
    destinations = {each.name: each for each in Destination.objects.all()}
    opened = shown_spec(Rule.objects.get(name="r"), destinations, with_params=True, with_variables=False)
    save_rule(ADMIN, opened)
    assert Destination.objects.get().shown_params["authorization"] == "env:HOOK"
    opened.actions[0].params["url"] = "https://two.example"
    with pytest.raises(BusboardError, match=MOVED.format("authorization")):
        save_rule(ADMIN, opened)
