"""Telling a restart that missed nothing from an outage, and starting again on settings that have changed."""

import asyncio
from collections.abc import Awaitable, Callable

from bus.errors import BusboardError
from bus.times import now_us
from portal.runtime.component import Context
from portal.runtime.leases import LEASE_MS

# The worker usually restarts it sooner, but not if the change was undone before the worker looked.
_OUTDATED_SECONDS = 1


class OutdatedError(BusboardError):
    """A component has found that its settings have changed, and its transaction must not commit."""


def follows_outage(context: Context) -> bool:
    """False for a start after an edit, or after a worker has handed it over in good order."""
    return now_us() - context.last_ran_us >= LEASE_MS * 1000


def kept_current(run: Callable[[Context], Awaitable[None]]) -> Callable[[Context], Awaitable[None]]:
    """For a component that raises OutdatedError, and reads its settings as it starts."""

    async def run_again(context: Context) -> None:
        while True:
            try:
                return await run(context)
            except OutdatedError:
                context.last_ran_us = now_us()
                await asyncio.sleep(_OUTDATED_SECONDS)

    return run_again
