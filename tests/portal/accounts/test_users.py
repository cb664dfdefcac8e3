"""Deactivation, names that differ only in letter case, and the page of a new token."""

import re

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor
from django.test import Client

from portal.accounts.authentication import token_principal
from portal.accounts.models import AuditEntry, LoginLink, Token, User
from portal.accounts.roles import Principal, Role
from portal.accounts.services import save_token
from portal.operations.host.database import first_admin
from portal.sockets.access import socket_principal

ADMIN = Principal("boss", Role.ADMIN)


@pytest.fixture
def boss(db, client):
    client.force_login(User.objects.create(username="boss", role="admin"))
    return client


def browser_of(user):
    browser = Client()
    browser.force_login(user)
    return browser


def is_logged_in(browser):
    return browser.get("/account/password/").status_code == 200


def test_deactivation_ends_sessions_sockets_links_and_tokens_for_good(boss):
    sue = User(username="sue")
    sue.set_password("correct horse")
    sue.save()
    page, socket, link = browser_of(sue), browser_of(sue), LoginLink.issue(sue)
    cookie = {"cookie": f"{settings.SESSION_COOKIE_NAME}={socket.session.session_key}"}
    hers, services = (
        f"Bearer {save_token(ADMIN, Token(name=name, user=user))}" for name, user in (("a", sue), ("b", None))
    )
    path, form = f"/admin/accounts/user/{sue.pk}/change/", {"username": "sue", "role": "viewer"}

    boss.post(path, form | {"is_active": "on"})
    assert all([is_logged_in(page), socket_principal(cookie), token_principal(hers)])
    boss.post(path, form)
    boss.post(path, form | {"is_active": "on"})
    assert not any(
        [is_logged_in(page), socket_principal(cookie), token_principal(hers), LoginLink.redeem(link)]
    )
    assert token_principal(services)
    assert AuditEntry.objects.get(action="delete").target == "API token a"
    page.post("/login/", {"username": "sue", "password": "correct horse"})
    assert is_logged_in(page)


def test_deleting_a_user_revokes_their_tokens(boss):
    sue = User.objects.create(username="sue")
    save_token(ADMIN, Token(name="a", user=sue))
    boss.post(f"/admin/accounts/user/{sue.pk}/delete/", {"post": "yes"})
    assert not Token.objects.exists()
    assert {each.target for each in AuditEntry.objects.filter(action="delete")} == {"user sue", "API token a"}


def test_new_token_is_made_once_and_shown_once(boss):
    assert (
        boss.get("/admin/accounts/token/add/").context["adminform"].form["user"].value()
        == User.objects.get().pk
    )
    form = {"name": "report", "role": "viewer"}
    address = boss.post("/admin/accounts/token/add/", form).url
    kept = str([each.get_decoded() for each in Session.objects.all()]) + str(boss.cookies) + address
    assert b"bb_" not in browser_of(User.objects.get()).get(address).content
    secret = re.search(r'"token">(bb_[\w-]+)', boss.get(address).content.decode())[1]
    assert secret not in kept + boss.get(address).content.decode()
    assert b"There is a token report already" in boss.post("/admin/accounts/token/add/", form).content
    assert (Token.objects.count(), token_principal(f"Bearer {secret}").name) == (1, "token report")


@pytest.mark.parametrize(("first", "second"), [("sue", "Sue"), ("émile", "ÉMILE"), ("strauß", "STRAUSS")])
def test_name_is_taken_in_any_letter_case(boss, first, second):
    user, other = (User.objects.create(username=name) for name in (first, "other"))
    form = {"username": second, "role": "viewer", "is_active": "on"}
    for path in ("add", f"{other.pk}/change"):
        assert (
            f"The user {first} already exists"
            in boss.post(f"/admin/accounts/user/{path}/", form).content.decode()
        )
    assert boss.post(f"/admin/accounts/user/{user.pk}/change/", form).status_code == 302
    with pytest.raises(ValidationError, match="letter case does not count"):
        User(username=first, password="!").full_clean()
    with pytest.raises(IntegrityError):
        User.objects.create(username=first)


def test_first_admin_takes_a_free_name(db):
    User.objects.create(username="Admin")
    assert first_admin().username == "admin_"


@pytest.fixture
def outside_a_transaction(django_db_setup, django_db_blocker):
    """SQLite migrates only there. pytest-django's own way would empty the tables that migrations fill."""
    with django_db_blocker.unblock():
        yield
        User.objects.all().delete()
        Session.objects.all().delete()


def test_upgrade_keeps_twins_and_their_logins(outside_a_transaction):
    browsers = {name: browser_of(User.objects.create(username=name)) for name in ("sue", "twin", "gone")}
    latest, before = (
        MigrationExecutor(connection).loader.graph.leaf_nodes(),
        [("accounts", "0002_roles_and_sign_on")],
    )
    try:
        old = MigrationExecutor(connection).migrate(before).apps.get_model("accounts", "User").objects
        old.filter(username="twin").update(username="Sue")
        old.filter(username="gone").update(is_active=False)
    finally:
        MigrationExecutor(connection).migrate(latest)
    for user in User.objects.all():
        user.is_active = True
        user.clean()
        user.save()
    assert sorted(User.objects.values_list("username", flat=True)) == ["Sue", "gone", "sue"]
    assert [is_logged_in(each) for each in browsers.values()] == [True, True, False]
    User.objects.filter(username="sue").delete()
    with pytest.raises(ValidationError, match="The user Sue already"):
        User(username="SUE").clean()
