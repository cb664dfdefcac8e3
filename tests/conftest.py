import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import cache

import pytest

from bus.redis.client import open_redis
from tests.support.installation import Installation
from tests.support.metrics import install_example_package
from tests.support.servers import NatsServer, RedisServer

_shared = []


def pytest_make_parametrize_id(val, argname):
    """Encoded bytes can differ between processes, and those that share the tests must agree on their names."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    """The slow files start first, so that no process is left alone with one at the end."""
    items.sort(key=lambda item: not {"browser", "faults", "launch"} & set(item.path.parts))


@pytest.fixture(scope="session", autouse=True)
def _migrate_once(tmp_path_factory):
    @cache
    def migrated():
        home = tmp_path_factory.mktemp("template")
        command = [sys.executable, "-m", "django", "migrate", "--settings", "portal.settings", "-v", "0"]
        subprocess.run(command, env=os.environ | {"BUSBOARD_HOME": str(home)}, check=True)
        with closing(sqlite3.connect(home / "busboard.sqlite3")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return home / "busboard.sqlite3"

    Installation.template = staticmethod(migrated)


@pytest.fixture(scope="session")
def example_package(tmp_path_factory):
    """A PYTHONPATH on which it is installed."""
    folder = install_example_package(tmp_path_factory.mktemp("packages"))
    return os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session")
def installation(tmp_path_factory, example_package):
    """Shared by all tests that leave its processes alone. Each test adds buses of its own."""
    with Installation(tmp_path_factory.mktemp("installation"), PYTHONPATH=example_package) as running:
        _shared.append(running)
        yield running
        _shared.clear()
    assert "Traceback" not in running.output, running.output


@pytest.fixture(scope="module", autouse=True)
def _retire_what_the_module_added():
    """Or each file's buses and streams would go on ticking through all the files after it."""
    yield
    for running in _shared:
        running.retire_configuration()


@pytest.fixture
def started():
    """Starts a server or an installation, and stops it when the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start_installation(tmp_path_factory, started):
    """Takes arguments for `up`, and environment variables."""

    def start(*arguments, **environment):
        return started(Installation(tmp_path_factory.mktemp("own"), *arguments, **environment))

    return start


@pytest.fixture
def nats_server(tmp_path, started):
    return started(NatsServer(tmp_path))


@pytest.fixture
def redis_server(tmp_path, started):
    return started(RedisServer(tmp_path))


@pytest.fixture
async def redis(redis_server):
    async with open_redis(redis_server.url) as client:
        yield client
