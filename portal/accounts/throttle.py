"""Slows down the guessing of passwords."""

from datetime import timedelta

from django.utils import timezone

from portal.accounts.models import LoginAttempt

WINDOW = timedelta(minutes=5)
FAILURES_PER_USER = 5
# Higher, because a whole office may share an address.
FAILURES_PER_ADDRESS = 50


def admit(username: str, address: str) -> bool:
    """Records an attempt before its password is checked, so that parallel guesses count too."""
    attempt = LoginAttempt.objects.create(username=username.casefold()[:150], address=address)
    earlier = LoginAttempt.objects.filter(time__gt=timezone.now() - WINDOW, id__lt=attempt.pk)
    if (
        earlier.filter(username=attempt.username).count() < FAILURES_PER_USER
        and earlier.filter(address=address).count() < FAILURES_PER_ADDRESS
    ):
        return True
    attempt.delete()
    return False


def forgive(username: str) -> None:
    LoginAttempt.objects.filter(username=username.casefold()[:150]).delete()
