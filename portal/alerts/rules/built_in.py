"""The rules that watch Busboard itself, and the schema that counts alerts."""

from typing import Any

from django.db import transaction

from portal.alerts.models import Rule
from portal.alerts.rules.drafts import RuleDraft
from portal.alerts.rules.sources import ALERTS_XML
from portal.alerts.services import fill
from portal.metrics.models import Schema

# Other apps add to this.
BUILT_IN_RULES = [
    RuleDraft(
        name="bus-disconnected",
        description="A bus has not been connected for a while",
        monitor="buses",
        set="state IN ('disconnected', 'connecting')",
        hold=15,
        severity="critical",
    ),
    RuleDraft(
        name="component-failed",
        description="A component has failed, keeps failing, or has no worker",
        monitor="components",
        set="kind != 'bridge' AND state IN ('failed', 'retrying', 'waiting')",
        hold=15,
        severity="critical",
    ),
    RuleDraft(
        name="component-lagging",
        description="A component is more than 30 seconds behind",
        monitor="components",
        set="lag_ms > 30000",
        hold=15,
    ),
    RuleDraft(
        name="messages-dropped",
        description="A component has dropped or set aside something in the last minute",
        monitor="components",
        set="dropped > 0",
    ),
    RuleDraft(
        name="certified-backlog",
        description="A certified listener has left a message unconfirmed for five minutes",
        monitor="listeners",
        set="oldest_age_seconds > 300",
    ),
    RuleDraft(
        name="rendezvous-data-loss",
        description="A Rendezvous daemon has reported data loss or a slow consumer in the last minute",
        monitor="buses",
        set="data_loss > 0",
        severity="critical",
    ),
    RuleDraft(
        name="storage-low",
        description="Redis's memory or a disk is full, or nearly",
        monitor="storage",
        set="state != 'ok'",
        severity="critical",
    ),
]


@transaction.atomic
def add_built_ins(**signal: Any) -> None:
    """After migrating. What an admin has changed stays as it is."""
    Schema.objects.get_or_create(built_in=ALERTS_XML, defaults={"name": "BusboardAlerts"})
    for draft in BUILT_IN_RULES:
        if not Rule.objects.filter(name=draft.name).exists():
            rule = Rule(name=draft.name, built_in=True)
            fill(rule, draft)
            rule.save()
