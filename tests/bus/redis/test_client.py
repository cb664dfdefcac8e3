import asyncio

import pytest

from bus.errors import BusboardError
from bus.redis.sentinel import sentinel_address
from tests.support.waiting import eventually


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


async def test_a_kept_connection_that_redis_has_closed_is_replaced(redis):
    kept = await redis.client_id()
    async with redis.pipeline() as other:
        await other.client_kill_filter(_id=kept).execute()
    await eventually(lambda: redis._kept[-1]._reader.at_eof())
    assert await redis.client_id() != kept


def test_sentinel_url_names_the_sentinels_and_both_logins():
    address = sentinel_address("redis+sentinel://app:p%40ss@one,[::1]:26380/main/2?sentinel_password=watch")
    assert (address.sentinels, address.name) == ([("one", 26379), ("::1", 26380)], "main")
    assert address.primary_options == {"username": "app", "password": "p@ss", "db": 2}
    assert address.sentinel_options["password"] == "watch"


@pytest.mark.parametrize("rest", [":secret@one", ":secret@one:port/main", ":secret@one/main?password=x"])
def test_mistaken_sentinel_url_is_explained_without_its_password(rest):
    with pytest.raises(BusboardError, match="write it like") as refusal:
        sentinel_address(f"redis+sentinel://{rest}")
    assert "secret" not in str(refusal.value)
