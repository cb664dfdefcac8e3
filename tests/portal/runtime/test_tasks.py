import pytest
import redis
from django.db import OperationalError

from portal.buses.models import Bus
from portal.celery import app, housekeeping
from portal.runtime import purges, tasks
from portal.runtime.models import Purge


@pytest.fixture
def client(db, redis_server, monkeypatch):
    """Holds two keys for each of three buses."""
    client = redis.Redis.from_url(redis_server.url)
    for module in (tasks, purges):
        monkeypatch.setattr(module, "blocking_redis", lambda: client)
    for name in ("gone", "gone2", "back"):
        client.mset({f"busboard:log:bus:{name}:0:entries": 1, f"busboard:subjects:{name}:records": 1})
        Bus.objects.create(name=name, kind="local")
    return client


def test_deleted_buses_data_is_purged_after_a_while(client, monkeypatch):
    Bus.objects.filter(name="gone").delete()
    tasks.purge_deleted()
    assert client.dbsize() == 6
    monkeypatch.setattr(tasks, "GRACE", -tasks.GRACE)
    tasks.purge_deleted()
    assert (client.dbsize(), client.keys("*:gone:*"), Purge.objects.count()) == (4, [], 0)


def test_name_that_is_used_again_is_purged_before_a_worker_starts_on_it_and_only_once(client):
    Bus.objects.filter(name__in=["gone", "back"]).delete()
    Bus.objects.create(name="back", kind="local")
    seen_by_another_process = Purge.objects.get(owner="bus back")
    purges.purge_overdue()
    assert (client.dbsize(), client.keys("*:back:*")) == (4, [])
    client.set("busboard:subjects:back:records", "the new bus's")
    purges.carry_out(seen_by_another_process)
    assert client.dbsize() == 5


@pytest.mark.parametrize("failure", [OperationalError, redis.ConnectionError])
def test_housekeeping_that_loses_a_connection_warns_and_runs_again(failure, caplog, monkeypatch):
    def tidy():
        raise failure("it went away")

    monkeypatch.setattr("portal.celery.close_old_connections", lambda: None)
    housekeeping(tidy)
    task = app.tasks.pop(f"{__name__}.tidy")
    task.run()
    task.run()
    assert caplog.messages == ["tidy stopped short, and goes on at its next turn: it went away"] * 2
