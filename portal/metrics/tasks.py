from bus.times import now_us
from portal.celery import housekeeping
from portal.metrics.facts.retention import purge_due, purge_obsolete


@housekeeping
def purge_metrics() -> None:
    purge_due(now_us())
    purge_obsolete()
