import asyncio

from tests.support.waiting import PATIENCE_SECONDS


async def receive(transport, count):
    messages = []
    async with asyncio.timeout(PATIENCE_SECONDS):
        while len(messages) < count:
            messages += (await transport.receive()).messages
    return messages


async def next_of(events, kind):
    """The next event of this kind from `listen`."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not isinstance(event := await anext(events), kind):
            pass
    return event
