from celery import Celery
from django.conf import settings

TASK_QUEUE = "busboard.tasks"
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
    },
)
app.autodiscover_tasks(lambda: [name for name in settings.INSTALLED_APPS if name.startswith("portal.")])
