import pytest
import redis

from bus.errors import BusboardError
from bus.message import Message
from bus.redis.cluster import is_cluster, refuse_cluster
from bus.transports import KINDS
from bus.transports.listener import connected
from tests.support.servers import RedisServer, free_port
from tests.support.waiting import eventually


@pytest.fixture
def start_node(tmp_path, started):
    def start():
        port = str(free_port())
        arguments = [
            "--cluster-port",
            port,
            "--cluster-enabled",
            "yes",
            "--cluster-config-file",
            f"{port}.conf",
        ]
        return started(RedisServer(tmp_path, arguments=arguments))

    return start


def test_cluster_is_refused_as_the_store(start_node, redis_server):
    url = start_node().url
    assert is_cluster(url)  # with no slots yet
    with redis.Redis.from_url(url) as client:
        client.execute_command("CLUSTER ADDSLOTSRANGE 0 16383")
    for each in (url, f"{url}/1"):
        with pytest.raises(BusboardError, match="names a Redis Cluster"):
            refuse_cluster(each)
    assert not any(map(is_cluster, (redis_server.url, f"{redis_server.url}/99", "nonsense")))


async def test_watched_cluster_gives_what_any_node_is_sent(start_node):
    watched, other = start_node(), start_node()
    with redis.Redis.from_url(other.url) as client:
        client.execute_command("CLUSTER MEET 127.0.0.1", watched.port, watched.arguments[1])
    near, far = (KINDS["redis"].open({"url": each.url}) for each in (watched, other))
    async with connected(near), connected(far):
        await near.subscribe(["*"])

        async def heard():
            await far.publish([Message("a")])
            return (await near.catch_up()).messages

        assert (await eventually(heard))[0].subject == "a"
        assert "SPUBLISH" in near.steps[-1]
        assert await near.join("group", ["a"], is_first=True) is None
        assert await near.leave()
