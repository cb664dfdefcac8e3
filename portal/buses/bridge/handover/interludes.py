"""Pausing a bridge's connection, to hand over to its successors or to rehearse that with its standby."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from bus.redis.client import REDIS_FAILURES
from bus.transports.base import Delivery
from portal.buses.bridge.handover.notes import Channel
from portal.buses.bridge.handover.predecessor import Predecessor
from portal.buses.bridge.handover.shadow import logs_of
from portal.buses.bridge.intake import Intake
from portal.buses.logs import bus_log
from portal.runtime.component import Context
from portal.runtime.leases import component_id_of

# After a rehearsal, or a failure of Redis.
_STANDBY_PAUSE_SECONDS = 0.5


class Interludes:
    def __init__(
        self,
        intake: Intake,
        context: Context,
        write: Callable[[Delivery], Awaitable[None]],
        on_handed_over: Callable[[], None],
    ) -> None:
        self._intake, self._context, self._write, self._on_handed_over = (
            intake,
            context,
            write,
            on_handed_over,
        )
        self._waiting, self._pausing = asyncio.Queue[Callable[[], Awaitable[bool]]](), asyncio.Lock()

    def companions(self) -> list[Coroutine[Any, Any, NoReturn]]:
        """They ask for a pause when its time has come. The bridge goes on logging meanwhile."""
        return [self._await_successors(), *([self._await_standbys()] if self._intake.bus.standby else [])]

    async def run_next(self) -> bool:
        """Once the connection has paused. Gives whether the bridge is to end."""
        interlude = await self._waiting.get()
        if await interlude():
            return True
        self._waiting.task_done()
        return False

    async def _await_successors(self) -> NoReturn:
        while True:
            await self._context.leaving.wait()
            async with Channel(self._context.redis, self._intake.bus.name) as channel:
                predecessor = Predecessor(self._intake, self._context, channel)
                await predecessor.find_successors()
                if self._context.leaving.is_set():
                    await self._pause_for(partial(self._leave, predecessor))

    async def _await_standbys(self) -> NoReturn:
        while True:
            with suppress(*REDIS_FAILURES):
                async with Channel(self._context.redis, component_id_of(self._context.fence)) as channel:
                    predecessor = Predecessor(self._intake, self._context, channel)
                    await predecessor.find_standby()
                    if self._context.can_hand_over and not self._context.leaving.is_set():
                        await self._pause_for(partial(self._rehearse, predecessor))
            await asyncio.sleep(_STANDBY_PAUSE_SECONDS)

    async def _pause_for(self, interlude: Callable[[], Awaitable[bool]]) -> None:
        async with self._pausing:
            self._intake.pause.set()
            self._waiting.put_nowait(interlude)
            await self._waiting.join()

    async def _rehearse(self, predecessor: Predecessor) -> bool:
        await predecessor.rehearse(self._write, logs_of(self._intake))
        return False

    async def _leave(self, predecessor: Predecessor) -> bool:
        """False if it is to stay after all."""

        async def write(delivery: Delivery) -> int:
            await self._write(delivery)
            return await bus_log(self._intake.bus.name).last_number(self._intake.writer_name)

        if has_handed_over := await predecessor.hand_over(write):
            self._on_handed_over()
        return has_handed_over or (self._context.leaving.is_set() and not predecessor.may_try_again)
