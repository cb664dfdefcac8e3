import asyncio
import random

from bus.times import now_us
from bus.transports.listener import connected
from portal.demo.floor import TradingFloor
from portal.demo.models import Demo
from portal.runtime.component import ComponentKind, Context, Wanted, register_kind
from portal.runtime.connections import in_thread
from portal.traffic.access import find_bus
from portal.traffic.models import LOCAL_BUS

_STEP_SECONDS = 0.02


async def _run_floor(context: Context) -> None:
    bus = await in_thread(find_bus, LOCAL_BUS)
    floor = TradingFloor(random.Random(), now_us())
    async with connected(bus.transport()) as transport:
        context.progress.set_state("running")
        while True:
            if messages := floor.advance(now_us()):
                await transport.publish(messages)
                context.progress.count_processed(len(messages))
            await asyncio.sleep(_STEP_SECONDS)


def _wanted() -> list[Wanted]:
    return [Wanted("demo", "simulated-floor", "1")] if Demo.objects.exists() else []


register_kind(ComponentKind("demo", _wanted, _run_floor))
