import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any
from urllib.parse import quote

from celery import Celery
from django.conf import settings
from django.db import OperationalError, close_old_connections

from bus.redis.client import REDIS_FAILURES
from bus.redis.sentinel import sentinel_address
from bus.redis.tls import split_tls
from portal.core.errors import UnavailableError
from portal.core.memory import release_arrow_memory

logger = logging.getLogger(__name__)

TASK_QUEUE = "busboard.tasks"
ACTION_QUEUE = "busboard.actions"
# Before a queue's name, in Redis.
QUEUE_PREFIX = "busboard:celery:"


def _broker(url: str) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Its URL, options and TLS settings, as Kombu spells them."""
    address = sentinel_address(url)
    if address is None:
        url, tls = split_tls(url)
        return url.replace("unix://", "redis+socket://", 1), {}, tls
    user, password = (
        quote(address.primary_options.get(key, ""), safe="") for key in ("username", "password")
    )
    urls = (
        f"sentinel://{user}:{password}@{f'[{host}]' if ':' in host else host}:{port}/{address.primary_options['db']}"
        for host, port in address.sentinels
    )
    tls = {name: value for name, value in address.primary_options.items() if name.startswith("ssl_")}
    return ";".join(urls), {"master_name": address.name, "sentinel_kwargs": address.sentinel_options}, tls


# Django's checks would load every route and admin page into each worker. The web process runs those of the routes.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
_broker_url, _broker_options, _broker_tls = _broker(settings.REDIS_URL)
app = Celery("busboard")
app.conf.update(
    broker_url=_broker_url,
    # Left to itself, Kombu verifies nothing.
    broker_use_ssl=_broker_tls,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"global_keyprefix": QUEUE_PREFIX, **_broker_options},
    task_default_queue=TASK_QUEUE,
    task_ignore_result=True,
    # No task is acknowledged late, so this only spares the log a warning at each loss of Redis.
    worker_cancel_long_running_tasks_on_connection_loss=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        "forget expired logins": {"task": "portal.accounts.tasks.forget_expired_logins", "schedule": 3600},
        "tidy watch records": {"task": "portal.traffic.tasks.tidy_watch_records", "schedule": 600},
        "purge what was deleted": {"task": "portal.runtime.tasks.purge_deleted", "schedule": 15},
        "purge metrics": {"task": "portal.metrics.tasks.purge_metrics", "schedule": 5},
        "purge flows": {"task": "portal.flows.tasks.purge_flows", "schedule": 60},
        "purge recordings": {"task": "portal.recordings.tasks.purge_segments", "schedule": 5},
        "merge files": {"task": "portal.history.tasks.merge_segments", "schedule": 20},
        "purge leftovers": {"task": "portal.recordings.tasks.purge_leftovers", "schedule": 600},
        "recheck damaged files": {"task": "portal.history.tasks.recheck_damaged_files", "schedule": 600},
        "purge spilled leftovers": {"task": "portal.history.tasks.purge_spilled_leftovers", "schedule": 600},
        "purge shapes": {"task": "portal.shapes.tasks.purge_shapes", "schedule": 3600},
        "purge alerts": {"task": "portal.alerts.tasks.purge_history", "schedule": 600},
    },
)
app.autodiscover_tasks(lambda: [name for name in settings.INSTALLED_APPS if name.startswith("portal.")])


def scan_queue(worker: str) -> Any:
    """Each component worker has its own, so that a search can keep every one of them busy, and none twice."""
    queue = app.amqp.queues.new_missing(f"busboard.scans.{worker}")
    # A declaration would stay in Redis for ever.
    queue.no_declare = True
    return queue


@contextmanager
def until_next_turn(name: str) -> Iterator[None]:
    """For a task that is started again for as long as it has work."""
    try:
        yield
    except (OperationalError, UnavailableError, *REDIS_FAILURES) as error:
        logger.warning("%s stopped short, and goes on at its next turn: %s", name, error)
    finally:
        close_old_connections()
        release_arrow_memory()


def housekeeping(work: Callable[[], None]) -> Callable[[], None]:
    """A task that is skipped while it still runs, so that slow ones leave the threads to the actions."""
    running = threading.Lock()

    @wraps(work)
    def run_unless_running() -> None:
        if running.acquire(blocking=False):
            try:
                with until_next_turn(work.__name__):
                    work()
            finally:
                running.release()

    app.task(run_unless_running)
    return work
