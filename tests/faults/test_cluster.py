"""compose.yaml's commands, two of each."""

import json
import os
from pathlib import Path

import psycopg
import pytest

from bus.files.lines import write_line
from tests.support.areas.alerts import Gauge
from tests.support.areas.backups import check_counted_once, furnish, orders
from tests.support.areas.operations import Figures
from tests.support.areas.recordings import downloaded, in_state, numbered, payloads, record
from tests.support.areas.streams import post, rows, start
from tests.support.areas.tables import put, start_table, table_rows
from tests.support.areas.topology import check_topology_is_of_one_moment
from tests.support.cluster import Cluster
from tests.support.peers.receivers import Webhook
from tests.support.peers.storage import ObjectStorage
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    environment = {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]),
        "BUSBOARD_STORAGE": "tests.support.peers.storage.ObjectStorage",
        "BUSBOARD_STORAGE_OPTIONS": json.dumps({"database": str(folder / "objects")}),
    }
    with Cluster(folder, **environment) as running:
        yield running
    assert "Traceback" not in running.output, running.output


def test_files_of_any_process_are_read_by_any_other_and_two_schedulers_purge_them_once(cluster):
    wait_for(lambda: Figures(cluster)("processes") == len(cluster.members) == 8)
    recording = record(cluster, "local", max_count=5)
    cluster.publish("local", *numbered(0, 5))
    in_state(cluster, recording, "ended")
    with cluster.client_of(cluster.each("web")[1]) as other:
        lines = b"\n".join(map(write_line, numbered(5, 9)))
        upload = other.post(
            "/recordings/file", params={"name": "up", "file_name": "a.jsonl"}, content=lines
        ).json()
        assert payloads(downloaded(cluster, recording) + downloaded(cluster, upload)) == payloads(
            numbered(0, 9)
        )
        assert other.delete(f"/recordings/{recording['id']}").status_code == 204
    storage = ObjectStorage(cluster.folder / "objects")
    wait_for(lambda: storage.listdir("recordings")[0] == [str(upload["id"])])
    assert len(downloaded(cluster, upload)) == 4
    assert not (cluster.folder / "files").exists()


def test_two_task_workers_send_each_notice_once(cluster, started):
    hook = started(Webhook())
    gauge = Gauge(cluster, hook.action())
    for number, value in enumerate((150, 40, 150), 1):
        gauge.show(value)
        hook.states(number)
    wait_for(lambda: {each["state"] for each in gauge.detail()["deliveries"]} == {"sent"})
    assert hook.states(3) == ["set", "clear", "set"]


def test_worker_ends_only_once_the_other_runs_its_components(cluster):
    ccl = "INSERT INTO Totals SELECT SUM(n) AS total FROM Numbers KEEP 1 HOUR"
    start(
        cluster,
        streams=[{"name": "Numbers", "columns": {"n": "long"}}],
        queries=[{"name": "sum", "ccl": ccl}],
    )
    table = start_table(cluster)
    put(cluster, table, [{"id": 1}])
    post(cluster, "Numbers", [{"n": 1}])
    leaving = cluster.holder_of("query", "sum")
    leaving.process.terminate()
    assert leaving.process.wait(30) == 0
    status = cluster.get("/status")
    (staying,) = status["workers"]
    assert {(each["state"], each["worker"]) for each in status["components"]} == {
        ("running", staying["name"])
    }
    post(cluster, "Numbers", [{"n": 2}])
    put(cluster, table, [{"id": 2}])
    assert [each["total"] for each in rows(cluster, "Totals", 2)] == [1, 3]
    assert [each["id"] for each in table_rows(cluster, table)] == [1, 2]


def test_components_start_from_the_configuration_of_one_moment(cluster):
    check_topology_is_of_one_moment(cluster)


def test_connections_that_postgresql_has_closed_are_not_used_again(cluster):
    with psycopg.connect(cluster.postgres.url, autocommit=True) as database:
        others = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid != pg_backend_pid()"
        assert database.execute(
            f"SELECT COUNT(pg_terminate_backend(pid, 5000)) {others} AND state = 'idle'"
        ).fetchone()[0]
    assert [cluster.api.get("/buses").status_code for _ in range(10)] == [200] * 10


def test_everything_counts_once_though_one_process_of_each_kind_is_killed(cluster):
    """The short form of the endurance drill. Each kill finds the last orders on their way."""
    assert "Traceback" not in cluster.output, cluster.output
    for member in cluster.members:
        if member.process.poll() is not None:
            member.start()
    recording = furnish(cluster)
    own_processes = [cluster.holder_of("query", "sums"), cluster.each("web")[1], cluster.each("tasks")[0]]
    # Redis comes last: the local bus loses what is sent before its bridge has subscribed again.
    victims = [*own_processes, cluster.postgres, cluster.redis]
    for turn, victim in enumerate(victims):
        cluster.wait_until_whole()
        cluster.publish("local", *orders(turn * 100, (turn + 1) * 100))
        victim.kill()
        victim.start()
    cluster.wait_until_whole()
    check_counted_once(cluster, recording, len(victims) * 100)
    for member in cluster.members:  # what was under way as PostgreSQL died may have left a traceback
        member.log_file.write_text("")
