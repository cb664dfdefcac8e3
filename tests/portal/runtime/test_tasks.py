import pytest
import redis
from django.db import OperationalError

from portal.celery import app, housekeeping
from portal.runtime import tasks
from portal.runtime.models import Purge
from portal.traffic.models import Bus


@pytest.mark.django_db
def test_deleted_buses_data_is_purged_unless_the_name_is_in_use_again(redis_server, monkeypatch):
    client = redis.Redis.from_url(redis_server.url)
    monkeypatch.setattr(tasks, "blocking_redis", lambda: client)
    for name in ("gone", "gone2", "back"):
        client.mset({f"busboard:log:bus:{name}:0:entries": 1, f"busboard:subjects:{name}:records": 1})
        Bus.objects.create(name=name, kind="local")
    Bus.objects.filter(name__in=["gone", "back"]).delete()
    Bus.objects.create(name="back", kind="local")
    tasks.purge_deleted()
    assert client.dbsize() == 6
    monkeypatch.setattr(tasks, "GRACE", -tasks.GRACE)
    tasks.purge_deleted()
    assert (client.dbsize(), client.keys("*:gone:*"), Purge.objects.count()) == (4, [], 0)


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
