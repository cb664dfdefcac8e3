from datetime import timedelta

from django.utils import timezone

from bus.log.store import LOG_PREFIX
from portal.celery import app
from portal.runtime.connections import blocking_redis
from portal.runtime.leases import lease_key
from portal.traffic.daemons import network_key
from portal.traffic.models import Bus, DeletedBus
from portal.traffic.statistics import statistics_keys

# Long enough for the bridge to have heard of the deletion, and stopped.
GRACE = timedelta(seconds=10)


@app.task
def purge_deleted_buses() -> None:
    """A row goes only after its purge, so one that a crash cuts short is simply done again."""
    client = blocking_redis()
    for deleted in DeletedBus.objects.filter(deleted__lt=timezone.now() - GRACE):
        if not Bus.objects.filter(name=deleted.name).exists():
            patterns = [f"{LOG_PREFIX}{kind}:{deleted.name}:*" for kind in ("bus", "wire")]
            logs = [key for pattern in patterns for key in client.scan_iter(pattern)]
            client.unlink(
                lease_key(f"bridge:{deleted.name}"),
                network_key(deleted.name),
                *statistics_keys(deleted.name),
                *logs,
            )
        deleted.delete()
