"""The component that judges Busboard itself, and once a second does what time has made due."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from django.db import transaction
from redis.exceptions import OutOfMemoryError

from bus.times import now_us
from cep.rules.evaluator import EvaluationTime
from portal.alerts.incidents.counts import count_events
from portal.alerts.models import Rule
from portal.alerts.notices.timers import sweep
from portal.alerts.rules.gauges import GAUGES, Readings
from portal.alerts.rules.judges import StoredJudge
from portal.alerts.rules.sources import source_of
from portal.core.db.connections import in_thread
from portal.core.db.notices import CONFIGURATION_KEY
from portal.runtime.component import Context, desired_components
from portal.runtime.status import status_of

_TICK_SECONDS = 1
# In case a notice of a change was lost.
_RELOAD_SECONDS = 10


def monitor_rules() -> list[Rule]:
    return list(Rule.objects.filter(enabled=True, schema=None, stream=None).select_related("schedule"))


async def run_monitor(context: Context) -> None:
    judges = await in_thread(
        lambda: [StoredJudge(rule, source_of(rule.draft), context.fence.epoch) for rule in monitor_rules()]
    )
    context.progress.set_state("running")
    version: object = ()
    reload_at = 0.0
    while True:
        if (latest := await context.redis.get(CONFIGURATION_KEY)) != version or time.monotonic() > reload_at:
            version, wanted = latest, await in_thread(desired_components)
            reload_at = time.monotonic() + _RELOAD_SECONDS
        status = await status_of(wanted)
        readings = {
            name: await GAUGES[name].read(status) for name in {each.row.draft.monitor for each in judges}
        }
        if await in_thread(_tick, judges, readings):
            with suppress(OutOfMemoryError):  # they wait in SQL
                await count_events(context.fence)
        await asyncio.sleep(_TICK_SECONDS)


def _tick(judges: list[StoredJudge], readings: Mapping[str, Readings]) -> bool:
    present_us = now_us()
    for judge in judges:
        own = {judge.rule.watched.key_of(values): values for values in readings[judge.row.draft.monitor]}
        # Observed first: a key that is here has not been silent, however long this tick was in coming.
        judge.observe(EvaluationTime(present_us, present_us), own)
        judge.advance(present_us)
        if judge.has_news:
            with transaction.atomic():
                judge.store()
    return sweep(present_us)
