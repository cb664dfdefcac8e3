"""Brings the database up to date before the other processes start."""

import os

from django.core.management import call_command
from django.db import DatabaseError

from bus.errors import BusboardError
from portal.accounts.audit import command_line_principal
from portal.accounts.models import User
from portal.accounts.roles import Role
from portal.accounts.services import save_user
from portal.core.installation import database_file


def migrate() -> None:
    try:
        call_command("migrate", interactive=False, verbosity=0)
    except DatabaseError as error:
        if os.environ.get("DATABASE_URL"):
            raise BusboardError(f"cannot use the database at DATABASE_URL: {error}") from None
        raise BusboardError(f"cannot use the database {database_file()}: {error}") from None


def first_admin() -> User:
    """Creates `admin`, with no password, if nobody could otherwise configure the installation."""
    user = User.objects.filter(role=Role.ADMIN, is_active=True).order_by("id").first()
    if user is None:
        user = User(username="admin", role=Role.ADMIN)
        while User.named_like(user.username):
            user.username += "_"
        save_user(command_line_principal(), user, note="the first admin")
    return user
