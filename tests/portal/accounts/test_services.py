"""The guards that every way to users and tokens shares."""

import pytest
from django.core.exceptions import ValidationError

from portal.accounts import services, throttle
from portal.accounts.models import AuditEntry, LoginAttempt, Token, User
from portal.accounts.roles import Principal, Role
from portal.core.errors import ForbiddenError

pytestmark = pytest.mark.django_db

ADMIN = Principal("boss", Role.ADMIN)


def audited():
    return list(AuditEntry.objects.order_by("pk").values_list("action", "target", "detail"))


def test_last_admins_cannot_all_be_deleted():
    admins = [User.objects.create(username=name, role="admin") for name in ("a", "b")]
    with pytest.raises(ValidationError, match="would leave no admin"):
        services.delete_users(ADMIN, admins)
    services.delete_users(ADMIN, admins[:1])
    admins[1].is_active = False
    with pytest.raises(ValidationError, match="only admin"):
        services.save_user(ADMIN, admins[1])
    assert audited() == [("delete", "user a", "")]


def test_admins_form_checks_a_password_and_lifts_the_lockout(client):
    client.force_login(User.objects.create(username="boss", role="admin"))
    services.save_user(ADMIN, user := User(username="margarethe"))
    throttle.admit("margarethe", "10.0.0.1")
    path = f"/admin/accounts/user/{user.pk}/change/"
    form = {"username": "margarethe", "role": "operator", "is_active": "on"}
    assert b"too short" in client.post(path, form | {"new_password": "abc"}).content
    client.post(path, form | {"new_password": "battery staple"})
    client.post(path, form)
    assert User.objects.get(pk=user.pk).check_password("battery staple")
    assert not LoginAttempt.objects.exists()
    assert audited() == [
        ("create", "user margarethe", "viewer"),
        ("change", "user margarethe", "role: viewer → operator; password"),
    ]


def test_operator_changes_only_their_own_password():
    olga, sue = (User.objects.create(username=name, role="operator") for name in ("olga", "sue"))
    services.set_password(olga.principal, olga, "battery staple")
    for attempt in (
        lambda: services.set_password(olga.principal, sue, "battery staple"),
        lambda: services.save_user(olga.principal, olga),
        lambda: services.issue_login_link(olga.principal, sue),
        lambda: services.delete_users(olga.principal, [sue]),
        lambda: services.save_token(olga.principal, Token(name="a")),
        lambda: services.revoke_tokens(olga.principal, []),
    ):
        with pytest.raises(ForbiddenError):
            attempt()
    assert audited() == [("change", "user olga", "password")]


def test_changed_token_keeps_its_secret():
    token = Token(name="report")
    assert services.save_token(ADMIN, token).startswith("bb_")
    digest, token.role = token.digest, "operator"
    assert (services.save_token(ADMIN, token), Token.objects.get().digest) == ("", digest)
    services.revoke_tokens(ADMIN, services.find_tokens("report"))
    assert [(action, detail) for action, _, detail in audited()] == [
        ("create", "viewer"),
        ("change", "role: viewer → operator"),
        ("delete", ""),
    ]
