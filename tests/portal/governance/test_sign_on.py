from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from django.test import Client

from portal.accounts.audit import command_line_principal
from portal.accounts.models import AuditEntry, SignOn, Token, User
from portal.configuration.items import ConfigurationError, Source
from portal.configuration.sections import apply, export
from portal.core.errors import ConflictError
from portal.core.logs import TextFormatter
from portal.governance.services import SIGN_ON_PROVIDERS
from tests.support.configuration import shown_form
from tests.support.peers.openid import Provider

pytestmark = pytest.mark.django_db

YAML = """
roles: [{{name: support}}]
sign_on:
  - name: staff
    label: Staff account
    issuer: {issuer}/
    client_id: busboard
    client_secret: {secret}
    groups: {{"corp:admins": admin, helpers: support, traders: viewer}}
"""


def configure(text):
    return apply(command_line_principal(), [Source("a.yaml", text)]).results


@pytest.fixture
def provider():
    with Provider() as provider:
        configure(YAML.format(issuer=provider.url, secret=provider.secret))
        yield provider


def sign_on(provider, browser=None, wished="", **claims):
    browser, provider.claims = browser or Client(), {"sub": "1", "preferred_username": "ada"} | claims
    there = browser.get("/sign-on/staff/", {"next": wished})
    return browser, browser.get(httpx.get(there.url, trust_env=False).headers["location"])


def is_logged_in(browser):
    return browser.get("/home").url != "/login/?next=/home"


def test_groups_give_the_role_at_every_login(provider, client):
    assert b"Log in with Staff account" in client.get("/login/").content
    browser, response = sign_on(provider, wished="/traffic?bus=local", groups=["traders", "helpers"])
    assert (response.url, is_logged_in(browser)) == ("/traffic?bus=local", True)
    assert User.objects.get().principal.role_name == "support"
    assert browser.session.get_expiry_age() <= 12 * 3600
    assert browser.get("/account/password/").status_code == 403

    sign_on(provider, groups="corp:admins", preferred_username="renamed")
    assert list(User.objects.values_list("username", "role")) == [("ada", "admin")]

    _, refused = sign_on(provider, groups=["others"])
    assert (refused.status_code, is_logged_in(browser)) == (403, False)
    assert b"None of your groups" in refused.content


def test_nested_claim_and_default_role(provider):
    SignOn.objects.update(groups_claim="realm_access.roles", default_role="viewer")
    sign_on(provider, realm_access={"roles": ["helpers"]})
    sign_on(provider, sub="2", realm_access="odd")
    assert list(User.objects.values_list("username", "role").order_by("pk")) == [
        ("ada", "support"),
        ("ada-2", "viewer"),
    ]


def test_provider_cannot_name_an_existing_user_or_revive_an_inactive_one(provider):
    User.objects.create(username="admin", role="admin")
    sign_on(provider, preferred_username="Admin", groups=["traders"])
    assert User.objects.get(sign_on__name="staff").username == "Admin-2"
    User.objects.update(is_active=False)
    browser, response = sign_on(provider, groups=["traders"])
    assert (response.status_code, is_logged_in(browser)) == (403, False)


@pytest.mark.parametrize(
    "wrong", [{"aud": "another"}, {"iss": "https://other.example"}, {"exp": 1}, {"sub": "2"}]
)
def test_wrong_token_logs_nobody_in(provider, wrong):
    provider.token_claims = wrong
    _, response = sign_on(provider, groups=["traders"])
    assert (response.status_code, User.objects.count()) == (502, 0)


def test_login_ends_only_in_the_browser_that_began_it_and_only_here(provider, client):
    provider.claims = {"sub": "1", "groups": ["traders"]}
    back = httpx.get(client.get("/sign-on/staff/").url, trust_env=False).headers["location"]
    assert b"another browser" in Client().get(back).content
    assert sign_on(provider, wished="https://other.example/", groups=["traders"])[1].url == "/home"


def test_provider_that_is_away_disabled_or_refuses_the_secret_is_explained(provider, client, settings):
    settings.PUBLIC_URL = "https://tools.example.com"
    asked = parse_qs(urlsplit(client.get("/sign-on/staff/").url).query)
    assert asked["redirect_uri"] == ["https://tools.example.com/sign-on/staff/callback"]
    provider.secret = "another"
    assert b"login through staff failed" in sign_on(provider, groups=["traders"])[1].content
    provider.__exit__()
    assert client.get("/sign-on/staff/").status_code == 502
    SignOn.objects.update(enabled=False)
    assert client.get("/sign-on/staff/").status_code == 404


def test_export_holds_no_secret_and_applies_unchanged(provider):
    exported = export(command_line_principal())
    assert provider.secret not in exported
    assert configure(exported)["sign-on provider staff"] == "unchanged"
    with pytest.raises(ConfigurationError, match=r"line 6.*not an https address"):
        configure(YAML.format(issuer="http://login.example.com", secret="x"))


def test_secret_can_go_in_a_header(provider):
    provider.wants_basic = True
    assert sign_on(provider, groups=["traders"])[1].status_code == 502
    SignOn.objects.update(basic_auth=True)
    assert sign_on(provider, groups=["traders"])[1].url == "/home"


def test_group_may_be_a_number(provider):
    SignOn.objects.update(groups=[["42", "operator"]], default_role="viewer")
    sign_on(provider, groups=[7, 42])
    assert User.objects.get().role == "operator"


def test_disabling_a_provider_ends_its_logins(provider):
    browser, _ = sign_on(provider, groups=["traders"])
    yaml = YAML.format(issuer=provider.url, secret=provider.secret)
    configure(yaml.replace("Staff account", "Staff"))
    assert is_logged_in(browser)
    configure(f"{yaml}    enabled: false")
    assert not is_logged_in(browser)


@pytest.mark.parametrize("secret", ["", "(stored)"])
def test_secret_does_not_follow_the_issuer(provider, secret):
    moved = YAML.format(issuer="https://login.example.com", secret=secret)
    with pytest.raises(ConfigurationError, match="client_secret: the address has changed"):
        configure(moved.replace("    client_secret: \n", ""))
    assert SignOn.objects.get().issuer == provider.url


def test_secret_follows_no_redirect_and_goes_to_no_plain_endpoint(provider, started, caplog):
    other = started(Provider())
    provider.moved_to = f"{other.url}/token"
    assert sign_on(provider, groups=["traders"])[1].status_code == 502
    assert not hasattr(other, "secret_in_header")
    provider.described = {"token_endpoint": "http://login.invalid/token"}
    assert sign_on(provider, groups=["traders"])[1].status_code == 502
    assert "does not follow" in caplog.text
    assert "not an https address" in caplog.text


@pytest.mark.parametrize("in_header", [False, True])
def test_secret_may_hold_any_letter(provider, in_header):
    provider.secret, provider.wants_basic = f"{provider.secret}ü密+", in_header
    configure(YAML.format(issuer=provider.url, secret=provider.secret) + f"    basic_auth: {in_header}")
    assert sign_on(provider, groups=["traders"])[1].url == "/home"


def test_secret_that_the_provider_repeats_is_not_logged(provider, caplog):
    caplog.handler.setFormatter(TextFormatter())
    sent, provider.secret = provider.secret, "another"
    page = sign_on(provider, groups=["traders"])[1].content.decode()
    assert "invalid_client" in caplog.text
    assert sent not in caplog.text + page


OVERAGE = {
    "_claim_names": {"groups": "src1"},
    "_claim_sources": {"src1": {"endpoint": "https://graph.example"}},
}


@pytest.mark.parametrize("overage", [OVERAGE, {"hasgroups": True}])
def test_person_with_too_many_groups_for_a_token_gets_no_default_role(provider, overage):
    SignOn.objects.update(default_role="operator")
    sign_on(provider, groups=["helpers"])
    provider.token_claims = overage
    for sub in ("1", "2"):
        browser, response = sign_on(provider, sub=sub)
        assert (response.status_code, is_logged_in(browser)) == (403, False)
        assert b"too many groups" in response.content
    assert User.objects.get().role == "support"
    assert AuditEntry.objects.filter(action="refuse", target="user ada").count() == 2


@pytest.mark.parametrize(
    ("settings_", "role"), [({"groups_claim": "roles"}, "support"), ({"groups": []}, "viewer")]
)
def test_too_many_groups_do_not_matter_where_groups_give_no_role(provider, settings_, role):
    SignOn.objects.update(default_role="viewer", **settings_)
    provider.token_claims = OVERAGE | {"roles": ["helpers"]}
    sign_on(provider)
    assert User.objects.get().role == role


def test_keycloaks_group_paths_and_its_missing_mapper(provider, caplog):
    configure(YAML.format(issuer=provider.url, secret=provider.secret).replace("helpers", "/staff/helpers"))
    assert sign_on(provider)[1].status_code == 403
    assert "gave no claim groups for ada" in caplog.text
    sign_on(provider, groups=["/staff/helpers"])
    assert User.objects.get().role == "support"


def test_name_is_taken_in_any_letter_case(provider):
    User.objects.create(username="émile")
    sign_on(provider, preferred_username="Émile", groups=["traders"])
    assert User.objects.get(sign_on__name="staff").username == "Émile-2"


def test_admins_form_keeps_the_secret_only_for_the_same_issuer(provider, client):
    client.force_login(User.objects.create(username="boss", role="admin"))
    before = SignOn.objects.get()
    address = f"/admin/accounts/signon/{before.pk}/change/"
    assert provider.secret not in client.get(address).content.decode()
    form = shown_form(client, address) | {"groups": "CN=a,OU=b:c: viewer\nCN=a,OU=b:c: admin"}
    moved = form | {"issuer": "https://login.example.com"}
    assert b"the address has changed" in client.post(address, moved).content
    client.post(address, form)
    after = SignOn.objects.get()
    assert (after.encrypted_secret, after.groups) == (before.encrypted_secret, [["CN=a,OU=b:c", "viewer"]])
    client.post(address, moved | {"client_secret": ""})
    assert SignOn.objects.values_list("issuer", "encrypted_secret").get() == (moved["issuer"], "")


def test_deleting_a_provider_deletes_its_users_but_never_the_only_admin(provider):
    ada = User.objects.create(username="ada", role="admin", sign_on=SignOn.objects.get())
    Token.objects.create(name="hers", user=ada)
    with pytest.raises(ConflictError, match="the only admin, ada"):
        SIGN_ON_PROVIDERS.delete_named(command_line_principal(), "staff")
    User.objects.create(username="boss", role="admin")
    SIGN_ON_PROVIDERS.delete_named(command_line_principal(), "staff")
    deleted = set(AuditEntry.objects.filter(action="delete").values_list("target", flat=True))
    assert deleted == {"API token hers", "user ada", "sign-on provider staff"}
