"""A Redis that reaches its maxmemory, and a disk that really fills."""

import errno
import subprocess
from contextlib import contextmanager

import pytest
from redis import Redis

from bus.limits import MIB
from tests.support.areas.alerts import start_rules
from tests.support.areas.backups import check_counted_once, furnish, orders
from tests.support.areas.operations import Figures, finding, findings, readiness
from tests.support.areas.recordings import numbered
from tests.support.installation import Installation
from tests.support.peers.receivers import Webhook
from tests.support.sockets import open_socket
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(400)


def banner(installation):
    with open_socket(installation) as socket:
        return [
            (each["kind"], each["state"])
            for each in socket.first_frame("storage", only_trouble=True)["data"]["items"]
        ]


def alert_on_storage(installation, hook):
    rule = {"name": "storage-low", "monitor": "storage", "set": "state != 'ok'", "actions": [hook.action()]}
    start_rules(installation, rule)


def all_run(installation):
    components = installation.poll("/status").get("components")
    return components and {each["state"] for each in components} <= {"running", "disabled"}


@contextmanager
def small_disk_at(folder):
    """It stays an ordinary folder, without the right to mount a tmpfs."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder], capture_output=True)
    try:
        yield folder
    finally:
        if folder.is_mount():
            subprocess.run(["umount", "--lazy", folder], check=True)


def skip_unless_small(folder):
    if not folder.is_mount():
        pytest.skip("it takes the right to mount a tmpfs")


@pytest.fixture
def small_disk(tmp_path_factory):
    with small_disk_at(tmp_path_factory.mktemp("disk")) as folder:
        skip_unless_small(folder)
        yield folder


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with small_disk_at(tmp_path_factory.mktemp("disk")) as folder:
        installation = Installation(folder, "--workers", "1")
        installation.log_file = tmp_path_factory.mktemp("log") / "up.log"
        with installation:
            yield installation


def fill(file):
    with file.open("ab", buffering=0) as output, pytest.raises(OSError, match=str(errno.ENOSPC)):  # noqa: PT012
        while True:
            output.write(bytes(4096))


@pytest.mark.drill
def test_full_redis_refuses_with_the_reason_and_needs_no_restart(own):
    redis = Redis.from_url(own.redis_url)
    own.publish("local", *numbered(0, 5))
    redis.config_set("maxmemory", 1)
    wait_for(lambda: banner(own) == [("memory", "full")])
    refusal = own.api.post("/buses/local/messages", json={"subject": "a", "text": "b"})
    assert refusal.is_server_error
    assert "maxmemory" in refusal.text
    assert len(own.get("/buses/local/messages")["items"]) == 5
    assert (Figures(own)("storage_full", kind="memory"), readiness(own)) == (1, (200, "ready"))

    redis.config_set("maxmemory", 0)
    wait_for(lambda: banner(own) == [])
    own.publish("local", *numbered(5, 10))
    own.wait_for_bus("local", received=10, dropped=0)
    assert "restarting it" not in own.output
    assert "Traceback" not in own.output, own.output


@pytest.mark.drill
def test_full_disk_is_shown_and_nothing_stored_is_lost(own):
    skip_unless_small(own.folder)
    bus, ballast = own.add_bus(), own.folder / "ballast"
    own.publish(bus, *numbered(0, 5))
    fill(ballast)
    wait_for(lambda: "The Redis server ended" in own.output)
    wait_for(lambda: ("disk", "full") in banner(own))
    ballast.unlink()
    wait_for(lambda: banner(own) == [] and all_run(own) and readiness(own) == (200, "ready"), 60)
    own.publish(bus, *numbered(5, 10))
    own.wait_for_bus(bus, received=10, dropped=0)


@pytest.mark.drill
def test_full_redis_is_shown_and_told_and_every_message_is_stored_or_counted(
    start_installation, nats_server, started
):
    own, hook = start_installation(BUSBOARD_BACKLOG_BYTES="4MiB"), started(Webhook())
    recording, redis = furnish(own), Redis.from_url(own.redis_url)
    alert_on_storage(own, hook)
    bus = own.add_bus("nats", url=nats_server.url, subjects=[">"])
    own.publish("local", *orders(0, 150))
    workers = {each["pid"] for each in own.get("/status")["workers"]}

    def accounted():
        figures = Figures(own)
        return figures("bus_received_total", bus=bus), figures("bus_dropped_total", bus=bus)

    redis.config_set("maxmemory", redis.info()["used_memory"] + 20 * MIB)
    for _ in range(60):
        nats_server.publish([("a", bytes(10_000))] * 100)
    wait_for(lambda: banner(own) == [("memory", "full")])
    # Far enough below what it holds that not even the smallest write gets through.
    redis.config_set("maxmemory", 4 * MIB)
    assert hook.states(1) == ["set"]
    figures = Figures(own)
    assert (figures("storage_full", kind="memory"), figures("workers")) == (1, 2)
    assert figures("redis_refused_total") > 0
    assert finding(findings(own), "failure: Redis is out of memory", "Raise its maxmemory")
    assert "maxmemory" in own.wait_for_bus(bus, state="degraded")["last_error"]
    assert own.get("/buses/local/messages")["items"]
    assert readiness(own) == (200, "ready")
    refusal = own.api.post("/buses/local/messages", json={"subject": "a", "text": "b"})
    assert refusal.is_server_error
    assert "maxmemory" in refusal.text

    own.apply(
        rules=[{"name": "meanwhile", "monitor": "buses", "set": "bus = 'local'", "actions": [hook.action()]}]
    )
    wait_for(lambda: "meanwhile" in {each["rule"] for each in hook.alerts})

    redis.config_set("maxmemory", 0)
    wait_for(lambda: sum(accounted()) == 6000)
    assert min(accounted()) > 0
    print("stored {:,.0f} and dropped {:,.0f} of 6,000".format(*accounted()))
    wait_for(lambda: banner(own) == [] and all_run(own))
    wait_for(lambda: ("storage-low", "clear") in {(each["rule"], each["state"]) for each in hook.alerts})
    own.publish("local", *orders(150, 350))
    check_counted_once(own, recording, 350)
    assert {each["pid"] for each in own.get("/status")["workers"]} == workers
    assert "restarting it" not in own.output
    assert "Traceback" not in own.output, own.output


@pytest.mark.drill
def test_workers_start_on_a_full_redis_and_deleting_a_bus_frees_it(start_installation, nats_server):
    own = start_installation()
    bus, redis = own.add_bus("nats", url=nats_server.url, subjects=[">"]), Redis.from_url(own.redis_url)
    nats_server.publish([("a", bytes(100_000))] * 400)
    own.wait_for_bus(bus, received=400)
    redis.config_set("maxmemory", 25 * MIB)
    wait_for(lambda: banner(own) == [("memory", "full")])
    killed = [own.child("--tasks"), *(own.worker(each["name"]) for each in own.get("/status")["workers"])]
    for process in killed:
        process.kill()

    def new_workers():
        return {each["pid"] for each in own.get("/status")["workers"]} - {each.pid for each in killed}

    wait_for(lambda: len(new_workers()) == 2 and "Housekeeping waits" in own.output, 90)
    own.delete_bus(bus)
    wait_for(lambda: banner(own) == [] and all_run(own), 60)
    own.publish("local", *numbered(0, 10))
    assert own.output.count("restarting it") == len(killed)
    assert "Traceback" not in own.output, own.output


@pytest.mark.drill
def test_full_disk_is_shown_and_everything_resumes_when_there_is_room(
    small_disk, nats_server, started, tmp_path
):
    own = Installation(small_disk, BUSBOARD_BACKLOG_BYTES="2MiB")
    own.log_file = tmp_path / "up.log"
    hook, recording = started(Webhook()), furnish(started(own))
    alert_on_storage(own, hook)
    bus, ballast = own.add_bus("nats", url=nats_server.url, subjects=[">"]), small_disk / "ballast"
    own.publish("local", *orders(0, 150))
    check_counted_once(own, recording, 150)
    assert banner(own) == []

    figures = Figures(own)
    free = figures("storage_limit_bytes", kind="disk") - figures("storage_used_bytes", kind="disk")
    ballast.write_bytes(bytes(int(free) - 15 * MIB))
    assert hook.states(1) == ["set"]
    wait_for(lambda: banner(own) == [("disk", "low")])

    fill(ballast)
    wait_for(lambda: "The Redis server ended" in own.output)
    for _ in range(10):
        nats_server.publish([("a", bytes(10_000))] * 100)
    wait_for(lambda: ("disk", "full") in banner(own))
    assert Figures(own)("storage_full", kind="disk") >= 1
    assert finding(findings(own), "failure: The disk of", "Free some space")

    ballast.unlink()

    def accounted():
        seen = own.poll(f"/buses/{bus}")
        return seen.get("received", 0) + seen.get("dropped", 0)

    wait_for(lambda: accounted() == 1000, 60)
    wait_for(lambda: banner(own) == [] and all_run(own) and readiness(own) == (200, "ready"), 60)
    own.publish("local", *orders(150, 350))
    check_counted_once(own, recording, 350)
    wait_for(lambda: hook.alerts[-1]["state"] == "clear")
    assert {
        line.split("The ")[1].split(" ended")[0]
        for line in own.output.splitlines()
        if "restarting it" in line
    } == {"Redis server"}
