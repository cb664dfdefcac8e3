from datetime import timedelta

from django.utils import timezone

from portal.celery import housekeeping
from portal.core.db.connections import blocking_redis
from portal.runtime.backup_guard import backup_is_running
from portal.runtime.models import Purge
from portal.runtime.purges import carry_out

# Long enough for the component to have heard of the deletion, and stopped.
GRACE = timedelta(seconds=10)


@housekeeping
def purge_deleted() -> None:
    client = blocking_redis()
    for purge in Purge.objects.filter(deleted__lt=timezone.now() - GRACE):
        if backup_is_running(client):
            return
        carry_out(purge)
