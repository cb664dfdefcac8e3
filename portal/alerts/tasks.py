import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from celery.signals import worker_shutdown
from django.db.models import Exists, OuterRef
from django.utils import timezone

from bus.limits import read_limit
from bus.redis.client import REDIS_FAILURES
from bus.times import from_datetime
from portal.alerts.actions import stop_actions
from portal.alerts.incidents import causes, evidence
from portal.alerts.incidents.backlog import record_backlog
from portal.alerts.incidents.changes import (
    BACKLOG_TASK,
    CAUSES_TASK,
    DELIVER_TASK,
    EVIDENCE_TASK,
    HEARTBEAT_TASK,
    queued_key,
)
from portal.alerts.models import (
    Backlog,
    Delivery,
    Destination,
    Dispatch,
    Incident,
    IncidentGroup,
    Letter,
    Silence,
)
from portal.alerts.notices.heartbeat import beat
from portal.alerts.notices.outbox import send_due
from portal.celery import app, housekeeping, until_next_turn
from portal.core.db.connections import blocking_redis
from portal.core.db.sql import delete_gradually
from portal.history.models import Recording

HISTORY = timedelta(days=read_limit("BUSBOARD_ALERT_HISTORY_DAYS", 90))
_LETTER_LIFE = timedelta(days=7)
_recording: dict[int, threading.Lock] = {}


def _unmark(key: str) -> None:
    """Lets the task be queued again. The mark expires anyway, so a Redis that is away holds up no notice."""
    with suppress(*REDIS_FAILURES):
        blocking_redis().delete(key)


@app.task
def deliver(destination_id: int) -> None:
    _unmark(queued_key(DELIVER_TASK, destination_id))
    # A destination that was deleted meanwhile took its notices with it.
    with until_next_turn("deliver"), suppress(Destination.DoesNotExist):
        send_due(destination_id)


@app.task
def record_storm(rule_id: int) -> None:
    """One at a time for a rule, or they would fill each other's pauses."""
    _unmark(queued_key(BACKLOG_TASK, rule_id))
    if (running := _recording.setdefault(rule_id, threading.Lock())).acquire(blocking=False):
        try:
            with until_next_turn("record_storm"):
                while Backlog.objects.filter(rule=rule_id).exists():
                    record_backlog(rule_id)
        finally:
            running.release()


@housekeeping
def save_evidence() -> None:
    evidence.save_evidence()
    _unmark(queued_key(EVIDENCE_TASK))


@housekeeping
def send_heartbeat() -> None:
    _unmark(queued_key(HEARTBEAT_TASK))
    beat()


@housekeeping
def explain_incidents() -> None:
    """It rests for twice as long as it has worked, however many incidents open."""
    began = time.monotonic()
    try:
        causes.explain_next()
    finally:
        blocking_redis().set(queued_key(CAUSES_TASK), 1, px=int(2000 * (time.monotonic() - began)) + 1)


@housekeeping
def purge_history() -> None:
    now = timezone.now()
    delete_gradually(Incident.objects.filter(ended__lt=now - HISTORY))
    groups = IncidentGroup.objects.filter(joined__lt=now - HISTORY)
    delete_gradually(groups.filter(~Exists(Incident.objects.filter(group=OuterRef("pk")))))
    old = Delivery.objects.filter(created_us__lt=from_datetime(now - HISTORY))
    delete_gradually(old.filter(~Exists(Dispatch.objects.filter(delivery=OuterRef("pk")))))
    settled = Recording.objects.filter(purpose=Recording.EVIDENCE, created__lt=now - timedelta(hours=1))
    delete_gradually(settled.filter(~Exists(Incident.objects.filter(evidence=OuterRef("pk")))))
    delete_gradually(Letter.objects.filter(created__lt=now - _LETTER_LIFE))
    Silence.objects.filter(until__lt=now).delete()
    Destination.delete_retired()


@worker_shutdown.connect
def _stop_actions(**signal: Any) -> None:
    stop_actions()
