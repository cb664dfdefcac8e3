import asyncio
from types import SimpleNamespace

from cep.tables.protocol import Check
from portal.core.db.connections import shared_redis
from portal.runtime.leases import lease_key
from portal.tables.replication.calls import Line, leadership_id, taking_calls


async def test_a_request_is_given_up_once_its_leader_has_a_successor(redis_server, settings):
    settings.REDIS_URL, table = redis_server.url, SimpleNamespace(pk=1, generation=0)
    redis, lease = shared_redis(), lease_key(leadership_id(table, 0, 0))
    await redis.hset(lease, "epoch", 1)
    async with taking_calls(redis, lease, 1) as calls:
        asking = asyncio.create_task(Line(table).ask(Check(id="a"), 3600))
        await calls.next()
        await redis.hset(lease, "epoch", 2)
        assert await asyncio.wait_for(asking, 30) is None
