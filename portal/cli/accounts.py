import sys
from typing import TYPE_CHECKING, Annotated

import typer

from portal.core.installation import open_installation

if TYPE_CHECKING:
    from portal.accounts.roles import Principal

commands = typer.Typer()
tokens = typer.Typer(help="API tokens.", no_args_is_help=True)
users = typer.Typer(help="Users, their passwords and login links.", no_args_is_help=True)
commands.add_typer(tokens, name="token")
commands.add_typer(users, name="user")


def _role_name(typed: str) -> str:
    from portal.accounts.roles import Role

    return typed.lower() if typed.lower() in list(Role) else typed


RoleOption = Annotated[
    str, typer.Option(callback=_role_name, help="viewer, operator, admin, or the name of a restricted role.")
]


def _admin() -> "Principal":
    """Opens the installation, which must come before any import of a model."""
    open_installation()
    from portal.accounts.audit import command_line_principal

    return command_line_principal()


@tokens.command("create")
def create_token(name: str, role: RoleOption = "viewer") -> None:
    """Print a new token. It cannot be shown again."""
    admin = _admin()
    from portal.accounts import models, services

    typer.echo(services.save_token(admin, models.Token(name=name, role=role)))


@tokens.command("revoke")
def revoke_token(name: str) -> None:
    """Delete every token of this name."""
    admin = _admin()
    from portal.accounts import services

    services.revoke_tokens(admin, services.find_tokens(name))


@users.command("add")
def add_user(name: str, role: RoleOption = "viewer") -> None:
    """Add a user, and print a link with which they log in and choose a password."""
    admin = _admin()
    from portal.accounts import models, services

    services.save_user(admin, user := models.User(username=name, role=role))
    typer.echo(user.login_link())


@users.command("link")
def link(name: Annotated[str, typer.Argument()] = "admin") -> None:
    """Print a login link that works once."""
    admin = _admin()
    from portal.accounts import services

    typer.echo(services.issue_login_link(admin, services.find_user(name)))


@users.command("password")
def set_password(name: str) -> None:
    """Set or reset a password. It is asked for, or read from standard input."""
    admin = _admin()
    from portal.accounts import services

    user = services.find_user(name)
    if sys.stdin.isatty():
        password = typer.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    services.set_password(admin, user, password)


@users.command("list")
def list_users() -> None:
    """Print each user's name and role."""
    open_installation()
    from portal.accounts.models import User

    for user in User.objects.order_by("username"):
        typer.echo(f"{user.username}\t{user.role}" + ("" if user.is_active else "\tinactive"))
