from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.db.models import F

from portal.accounts import throttle
from portal.accounts.models import AuditEntry, LoginAttempt, LoginLink, User
from portal.accounts.tasks import forget_expired_logins

pytestmark = pytest.mark.django_db


@pytest.fixture
def user():
    user = User(username="tester")
    user.set_password("correct horse")
    user.save()
    return user


def log_in(client, password, name="tester"):
    return client.post("/login/", {"username": name, "password": password}).status_code


def test_guessing_is_throttled_until_the_window_has_passed(client, user):
    assert [log_in(client, "guess") for _ in range(6)] == [200] * 5 + [429]
    assert log_in(client, "correct horse") == 429
    LoginAttempt.objects.update(time=F("time") - throttle.WINDOW)
    assert log_in(client, "correct horse") == 302
    assert AuditEntry.objects.get().action == "login"


def test_guessing_across_names_is_throttled_by_address(client, user):
    statuses = [log_in(client, "guess", f"name{n}") for n in range(throttle.FAILURES_PER_ADDRESS + 1)]
    assert statuses[-2:] == [200, 429]


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        pytest.param("10.0.0.5", "192.0.2.7", "192.0.2.7", id="through-the-proxy"),
        pytest.param(
            "10.0.0.5", "198.51.100.1, 192.0.2.7, 10.0.0.9", "192.0.2.7", id="client-began-the-header"
        ),
        pytest.param("192.0.2.7", "198.51.100.1", "192.0.2.7", id="not-through-a-proxy"),
        pytest.param("10.0.0.5", "", "10.0.0.5", id="no-header"),
    ],
)
def test_forwarded_address_is_believed_only_of_trusted_proxies(
    client, monkeypatch, peer, forwarded, expected
):
    monkeypatch.setattr("portal.core.http.proxies.trusted_networks", lambda: [ip_network("10.0.0.0/8")])
    client.post(
        "/login/", {"username": "a", "password": "b"}, REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded
    )
    assert LoginAttempt.objects.get().address == expected


def test_admin_login_takes_no_password(client, user):
    response = client.post("/admin/login/", {"username": "tester", "password": "correct horse"})
    assert response.url.startswith("/login/")


def test_link_is_replaced_by_a_newer_one_and_expires(user):
    older, newer = LoginLink.issue(user), LoginLink.issue(user)
    assert (LoginLink.redeem(older), LoginLink.redeem(newer), LoginLink.redeem(newer)) == (None, user, None)
    secret = LoginLink.issue(user)
    LoginLink.objects.update(expires=F("expires") - LoginLink.LIFETIME - timedelta(seconds=1))
    assert LoginLink.redeem(secret) is None
    forget_expired_logins()
    assert not LoginLink.objects.exists()


def test_first_password_needs_no_old_one_and_the_second_does(client, user):
    user.set_unusable_password()
    user.save()
    client.force_login(user)
    new = {"new_password1": "battery staple", "new_password2": "battery staple"}
    assert [client.post("/account/password/", new).status_code for _ in range(2)] == [302, 200]


def test_only_admin_cannot_be_demoted(client, user):
    User.objects.update(role="admin")
    client.force_login(user)
    form = {"username": "tester", "role": "viewer", "is_active": "on"}
    assert b"only admin" in client.post(f"/admin/accounts/user/{user.pk}/change/", form).content
