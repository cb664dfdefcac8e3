"""Every change to users and API tokens, with its guards and its audit entry. A refusal is a ValidationError."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from bus.errors import BusboardError
from portal.accounts import throttle
from portal.accounts.audit import audit, target_of
from portal.accounts.models import Token, User
from portal.accounts.roles import Principal, Role
from portal.core.errors import NotFoundError

Row = TypeVar("Row", User, Token)


def find_user(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    raise NotFoundError(
        f"there is no user {name!r}; `busboard user list` shows them, `busboard user add` adds one"
    )


def are_the_last_admins(users: Iterable[User]) -> bool:
    admins = User.objects.filter(role=Role.ADMIN, is_active=True)
    return admins.exists() and not admins.exclude(pk__in=[user.pk for user in users if user.pk]).exists()


def check_user(user: User, password: str | None = None) -> None:
    """Beyond what its model checks."""
    if not user.is_staff and are_the_last_admins([user]):
        raise ValidationError("This is the only admin. Make another user an admin first.")
    if password is not None:
        _check_password(user, password)


def _check_password(user: User, password: str) -> None:
    try:
        if user.sign_on:
            raise ValidationError(
                f"user {user.username!r} logs in through {user.sign_on}; change the password there"
            )
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({"new_password": error}) from None


def _save(principal: Principal, row: Row, columns: Sequence[str], note: str = "") -> None:
    stored = row.__class__.objects.filter(pk=row.pk).first()
    changed = [
        name if name == "password" else f"{name}: {getattr(stored, name)} → {getattr(row, name)}"
        for name in columns
        if stored and getattr(stored, name) != getattr(row, name)
    ]
    row.save()
    if changed or not stored:
        action, detail = ("change", "; ".join(changed)) if stored else ("create", note or row.role)
        audit(principal, action, target_of(row), detail)


@transaction.atomic
def save_user(principal: Principal, user: User, password: str | None = None, note: str = "") -> None:
    """Without `password`, the present one stays, and a new user has none."""
    principal.require(Role.ADMIN)
    user.full_clean(exclude=["password"])
    check_user(user, password)
    if password is not None or not user.pk:
        user.set_password(password)
        throttle.forgive(user.username)
    if user.pk and not user.is_active:
        revoke_tokens(principal, Token.objects.filter(user=user))
    _save(principal, user, ("username", "role", "is_active", "password"), note)


@transaction.atomic
def set_password(principal: Principal, user: User, password: str) -> None:
    if principal != user.principal:
        principal.require(Role.ADMIN)
    _check_password(user, password)
    user.set_password(password)
    throttle.forgive(user.username)
    _save(principal, user, ("password",))


@transaction.atomic
def take_providers_role(principal: Principal, user: User, role: str) -> None:
    """A sign-on provider has the last word, even on the only admin. No role ends the user's logins."""
    principal.require(Role.ADMIN)
    audit(principal, "change", f"user {user}", f"role: {user.role} → {role or 'none'}")
    user.role = role
    if not role:
        user.set_unusable_password()  # a new one each time, and sessions are bound to it
    user.save()


def issue_login_link(principal: Principal, user: User) -> str:
    principal.require(Role.ADMIN)
    if not user.is_active:
        raise BusboardError(
            f"user {user.username!r} is not active; an admin can change that in the admin pages"
        )
    audit(principal, "link", f"user {user}")
    return user.login_link()


@transaction.atomic
def delete_users(principal: Principal, users: Sequence[User]) -> None:
    principal.require(Role.ADMIN)
    if are_the_last_admins(users):
        raise ValidationError("This would leave no admin. Make another user an admin first.")
    for user in users:
        revoke_tokens(principal, Token.objects.filter(user=user))
        audit(principal, "delete", f"user {user}")
        user.delete()


def find_tokens(name: str) -> list[Token]:
    if tokens := list(Token.objects.filter(name=name)):
        return tokens
    known = ", ".join(Token.objects.values_list("name", flat=True).distinct()) or "none"
    raise NotFoundError(f"there is no token {name!r}; the tokens are: {known}")


@transaction.atomic
def save_token(principal: Principal, token: Token) -> str:
    """Returns a new token's secret, which cannot be had again."""
    principal.require(Role.ADMIN)
    token.clean_fields(exclude=["digest"])
    secret = "" if token.pk else token.draw_secret()
    _save(principal, token, ("name", "role", "user"))
    return secret


@transaction.atomic
def revoke_tokens(principal: Principal, tokens: Iterable[Token]) -> None:
    principal.require(Role.ADMIN)
    for token in tokens:
        audit(principal, "delete", f"API token {token}")
        token.delete()
