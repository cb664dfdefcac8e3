import asyncio


async def test_cancellation_is_never_swallowed_and_leaves_no_stray_reply(redis):
    async def ask_for_ever():
        while True:
            await redis.echo("asked")

    for turns in range(60):
        task = asyncio.create_task(ask_for_ever())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task], timeout=30)
        assert task.cancelled()
        assert await redis.echo("next") == b"next"
