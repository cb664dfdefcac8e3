import sys
from typing import TYPE_CHECKING, Annotated

import typer

from bus.errors import BusboardError
from portal.accounts.roles import Role
from portal.core.installation import open_installation

if TYPE_CHECKING:
    from portal.accounts.models import User

commands = typer.Typer()
tokens = typer.Typer(help="API tokens.", no_args_is_help=True)
users = typer.Typer(help="Users, their passwords and login links.", no_args_is_help=True)
commands.add_typer(tokens, name="token")
commands.add_typer(users, name="user")


def _role_name(typed: str) -> str:
    return typed.lower() if typed.lower() in list(Role) else typed


RoleOption = Annotated[
    str, typer.Option(callback=_role_name, help="viewer, operator, admin, or the name of a restricted role.")
]


def _audit(action: str, target: str, detail: str = "") -> None:
    from portal.accounts.audit import audit, command_line_principal

    audit(command_line_principal(), action, target, detail)


@tokens.command("create")
def create_token(name: str, role: RoleOption = Role.VIEWER.value) -> None:
    """Print a new token. It cannot be shown again."""
    open_installation()
    from portal.accounts.models import Token

    token = Token(name=name, role=role)
    token.clean_fields(exclude=["digest"])
    secret = token.issue()
    _audit("create", f"API token {token}", role)
    typer.echo(secret)


@tokens.command("revoke")
def revoke_token(name: str) -> None:
    """Delete every token of this name."""
    open_installation()
    from portal.accounts.models import Token

    if not Token.objects.filter(name=name).delete()[0]:
        known = ", ".join(Token.objects.values_list("name", flat=True).distinct()) or "none"
        raise BusboardError(f"there is no token {name!r}; the tokens are: {known}")
    _audit("delete", f"API token {name}")


def _find_user(name: str) -> "User":
    open_installation()
    from portal.accounts.models import User

    user = User.objects.filter(username=name).first()
    if user is None:
        raise BusboardError(
            f"there is no user {name!r}; `busboard user list` shows them, `busboard user add` adds one"
        )
    return user


@users.command("add")
def add_user(name: str, role: RoleOption = Role.VIEWER.value) -> None:
    """Add a user, and print a link with which they log in and choose a password."""
    open_installation()
    from portal.accounts.models import User

    user = User(username=name, role=role)
    user.set_unusable_password()
    user.full_clean()
    user.save()
    _audit("create", f"user {user}", role)
    typer.echo(user.login_link())


@users.command("link")
def link(name: Annotated[str, typer.Argument()] = "admin") -> None:
    """Print a login link that works once."""
    user = _find_user(name)
    if not user.is_active:
        raise BusboardError(f"user {name!r} is not active; an admin can change that in the admin pages")
    _audit("link", f"user {user}")
    typer.echo(user.login_link())


@users.command("password")
def set_password(name: str) -> None:
    """Set or reset a password. It is asked for, or read from standard input."""
    user = _find_user(name)
    from django.contrib.auth.password_validation import validate_password

    from portal.accounts.throttle import forgive

    if user.sign_on:
        raise BusboardError(f"user {name!r} logs in through {user.sign_on}; change the password there")
    if sys.stdin.isatty():
        password = typer.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    validate_password(password, user)
    user.set_password(password)
    user.save()
    forgive(user.username)
    _audit("change", f"user {user}", "password")


@users.command("list")
def list_users() -> None:
    """Print each user's name and role."""
    open_installation()
    from portal.accounts.models import User

    for user in User.objects.order_by("username"):
        typer.echo(f"{user.username}\t{user.role}" + ("" if user.is_active else "\tinactive"))
