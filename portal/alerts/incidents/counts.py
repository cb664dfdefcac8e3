"""Feeding the built-in schema with sets and clears, each exactly once."""

from django.db.models import Min

from bus.log import Fence
from bus.times import SECOND_US, now_us
from cep.columns import Row, Rows
from cep.row_batches import row_batches
from portal.alerts.models import Event
from portal.alerts.rules.sources import ALERTS_XML
from portal.core.db.connections import in_thread
from portal.metrics.facts.posted import posted_log
from portal.metrics.models import Schema

# Few enough for one batch of the log.
_AT_ONCE = 1000


def _next_batch() -> tuple[Schema, int, list[Row]]:
    """A batch keeps its number until the log has it, and the log drops a number that it has had."""
    number = Event.objects.filter(batch__gt=0).aggregate(least=Min("batch"))["least"]
    if number is None:
        number, waiting = now_us(), Event.objects.filter(batch=0).order_by("pk")[:_AT_ONCE]
        Event.objects.filter(pk__in=list(waiting.values_list("pk", flat=True)), batch=0).update(batch=number)
    facts = [
        (
            event.recorded,
            incident.severity,
            incident.rule_name,
            not is_clear,
            is_clear,
            (event.time_us - incident.set_us) / SECOND_US if is_clear and not event.note else None,
        )
        for event in Event.objects.filter(batch=number).select_related("incident")
        for incident, is_clear in [(event.incident, event.kind == "clear")]
    ]
    return Schema.objects.get(built_in=ALERTS_XML), number, facts


async def count_events(fence: Fence) -> None:
    row, number, facts = await in_thread(_next_batch)
    if facts and row.enabled:
        batches = list(row_batches(row.planned.schema.columns, Rows([number] * len(facts), facts), number))
        await posted_log(row).append(batches, writer="alerts", first_number=number, fence=fence)
    await in_thread(Event.objects.filter(batch=number).update, batch=None)
