from datetime import timedelta

from django.utils import timezone

from portal.celery import housekeeping
from portal.operations.backups.guard import backup_is_running
from portal.runtime.connections import blocking_redis
from portal.runtime.models import Purge

# Long enough for the component to have heard of the deletion, and stopped.
GRACE = timedelta(seconds=10)


@housekeeping
def purge_deleted() -> None:
    """A row goes only after its keys, so a purge that a crash cuts short is simply done again."""
    client = blocking_redis()
    for purge in Purge.objects.filter(deleted__lt=timezone.now() - GRACE):
        if backup_is_running(client):
            return
        if keys := [key for pattern in purge.patterns for key in client.scan_iter(pattern, count=1000)]:
            client.unlink(*keys)
        purge.delete()
