import threading
from collections.abc import Callable
from functools import wraps

from celery import Celery
from django.conf import settings
from django.db import close_old_connections

TASK_QUEUE = "busboard.tasks"
ACTION_QUEUE = "busboard.actions"
# Nothing is sent here: a component worker takes its work from leases, and Celery needs it to have a queue.
COMPONENT_QUEUE = "busboard.components"

app = Celery("busboard")
app.conf.update(
    broker_url=settings.REDIS_URL.replace("unix://", "redis+socket://", 1),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"global_keyprefix": "busboard:celery:"},
    task_default_queue=TASK_QUEUE,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        "forget expired logins": {"task": "portal.accounts.tasks.forget_expired_logins", "schedule": 3600},
        "purge what was deleted": {"task": "portal.runtime.tasks.purge_deleted", "schedule": 15},
        "purge metrics": {"task": "portal.metrics.tasks.purge_metrics", "schedule": 5},
        "purge recordings": {"task": "portal.recordings.tasks.purge_segments", "schedule": 5},
        "purge leftovers": {"task": "portal.recordings.tasks.purge_leftovers", "schedule": 600},
        "purge alerts": {"task": "portal.alerts.tasks.purge_history", "schedule": 600},
    },
)
app.autodiscover_tasks(lambda: [name for name in settings.INSTALLED_APPS if name.startswith("portal.")])


def housekeeping(work: Callable[[], None]) -> Callable[[], None]:
    """A task that is skipped while it still runs, so that slow ones leave the threads to the actions."""
    running = threading.Lock()

    @wraps(work)
    def run_unless_running() -> None:
        if running.acquire(blocking=False):
            try:
                work()
            finally:
                running.release()
                close_old_connections()

    app.task(run_unless_running)
    return work
