from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from portal.accounts import throttle
from portal.accounts.models import LoginAttempt, LoginLink
from portal.celery import housekeeping


@housekeeping
def forget_expired_logins() -> None:
    SessionStore.clear_expired()
    LoginLink.objects.filter(expires__lt=timezone.now()).delete()
    LoginAttempt.objects.filter(time__lt=timezone.now() - throttle.WINDOW).delete()
