import pytest

from portal.core.db.connections import shared_redis
from tests.support.servers import RedisServer


@pytest.fixture(scope="module")
def module_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
async def empty_redis(module_redis, settings):
    settings.REDIS_URL = module_redis.url
    yield
    await shared_redis().flushall()
    await shared_redis().aclose()
