"""Brings the database up to date before the other processes start."""

from django.core.management import call_command

from portal.accounts.audit import audit, command_line_principal
from portal.accounts.models import User
from portal.accounts.roles import Role


def migrate() -> None:
    call_command("migrate", interactive=False, verbosity=0)


def first_admin() -> User:
    """Creates `admin`, with no password, if nobody could otherwise configure the installation."""
    user = User.objects.filter(role=Role.ADMIN, is_active=True).order_by("id").first()
    if user is None:
        user = User(username="admin", role=Role.ADMIN)
        while User.objects.filter(username=user.username).exists():
            user.username += "_"
        user.set_unusable_password()
        user.save()
        audit(command_line_principal(), "create", f"user {user}", "the first admin")
    return user
