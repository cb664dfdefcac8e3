import msgspec
from redis import Redis

from portal.runtime import leases
from portal.runtime.component import Report


async def test_lease_taken_from_a_dead_worker_is_starting_and_keeps_its_counts(redis, redis_server):
    last = Report(revision='"state":"odd"', state="running", dropped=3, last_error_us=1_800_000_000_000_001)
    dead = await leases.claim(redis, "bridge:a", "dead")
    with Redis.from_url(redis_server.url) as client:
        leases.renew(client, {dead.fence: last}, lease_ms=0)

    await leases.claim(redis, "bridge:a", "next")

    cluster = await leases.read_cluster(redis, ["bridge:a"])
    assert cluster.leases["bridge:a"] == ("next", msgspec.structs.replace(last, state="starting"))
