"""The life cycle that all components share: start, fail, back off, restart, stop."""

import asyncio
import logging
import time

from django.db import OperationalError

from bus.backoff import Backoff
from bus.errors import BusboardError
from bus.log import FencedError
from bus.redaction import without_secrets
from bus.redis.client import REDIS_FAILURES
from bus.times import now_us
from portal.core.logs import current_component, event
from portal.core.memory import expect_garbage
from portal.runtime.component import REPORT_VERSION, Context, DesiredComponent, component_kinds

logger = logging.getLogger(__name__)

# A run that lasted this long was healthy, so the next failure is retried promptly.
_HEALTHY_SECONDS = 30


class RunningComponent:
    def __init__(self, wanted: DesiredComponent, context: Context) -> None:
        self.context = context
        self._start(wanted)

    def _start(self, wanted: DesiredComponent) -> None:
        self.wanted, self.context.requests, self.context.part = wanted, wanted.requests, wanted.part
        report = self.context.progress.report
        if report.version == 1 and (report.last_error or "").startswith("dropped "):
            report.last_loss = (report.last_error or "", report.last_error_us)
        report.version, report.state = REPORT_VERSION, "starting"
        if report.revision != wanted.revision:
            report.revision, report.last_error, report.last_loss = wanted.revision, None, None
        self._task = asyncio.create_task(self._live(), name=wanted.id)

    @property
    def has_ended(self) -> bool:
        return self._task.done()

    def abandon(self) -> None:
        self._task.cancel()

    async def stop(self) -> None:
        # Asked until it ends, because a library may swallow one cancellation.
        while self._task.cancel():
            await asyncio.wait([self._task], timeout=1)

    async def change(self, wanted: DesiredComponent) -> None:
        if wanted.revision == self.wanted.revision:
            self.wanted, self.context.requests = wanted, wanted.requests
            self.context.requests_changed.set()
            return
        self.context.last_ran_us = now_us()
        await self.stop()
        self._start(wanted)

    async def _live(self) -> None:
        component_id = self.wanted.id
        current_component.set(component_id)
        logger.info("%s started", component_id, extra=event("component started"))
        try:
            await self._keep_running()
        finally:
            expect_garbage()
            logger.info("%s stopped", component_id, extra=event("component stopped"))

    async def _keep_running(self) -> None:
        backoff = Backoff(first_seconds=0.25, longest_seconds=5)
        while True:
            started = time.monotonic()
            self.context.progress.forget_hindrances()
            try:
                await component_kinds()[self.wanted.kind].run(self.context)
            except FencedError:
                return
            except BusboardError as error:
                reason = str(error)
            except REDIS_FAILURES as error:
                reason = without_secrets(f"Redis failed: {error}")
            except OperationalError as error:
                reason = without_secrets(f"the database failed: {error}")
                logger.warning("%s starts again, as %s", self.wanted.id, reason)
            except Exception as error:
                logger.exception("%s failed", self.wanted.id)
                reason = without_secrets(f"{type(error).__name__}: {error}")
            else:
                reason = "it ended by itself"
            if self.context.progress.report.state in ("running", "degraded"):
                self.context.last_ran_us = now_us()
            self.context.progress.set_state("retrying", reason)
            if time.monotonic() - started > _HEALTHY_SECONDS:
                backoff.reset()
                expect_garbage()
            await asyncio.sleep(backoff.next_seconds())
