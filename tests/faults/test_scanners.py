"""Searches while scanners, workers and Redis fail. Scanners are suspended, so that a search is surely under way."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import httpx
import psutil
import pytest
from redis import Redis

from bus.limits import MIB
from bus.message import Message
from tests.support.areas.recordings import numbered, uploaded
from tests.support.installation import Installation
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

PATH = "/buses/local/messages"


def scanners_of(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * ("scanner" in child.cmdline())
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    limits = {"BUSBOARD_MAX_SCAN_SECONDS": "8", "BUSBOARD_MAX_SCAN_BYTES": "400MiB"}
    with Installation(tmp_path_factory.mktemp("scanners"), **limits) as installation:
        recording = uploaded(installation, numbered(0, 80_000))
        installation.question = {"recording": recording["id"], "where": "n IN (3, 50000)", "columns": "n"}
        installation.recording_name = recording["name"]
        with Redis.from_url(installation.redis_url) as installation.redis:
            yield installation
        warm(installation)
        scanners = scanners_of(installation.process)
    assert all(map(has_ended, scanners))
    assert "Traceback" not in installation.output, installation.output


def ask(site):
    """On a slow machine a page ends early, so this joins all."""
    items, cursor = [], ""
    while (response := site.api.get(PATH, params=site.question | {"cursor": cursor})).is_success:
        items += response.json()["items"]
        if not (cursor := response.json()["next"]):
            return httpx.Response(200, json={"items": items})
    return response


def is_right(response):
    return [each["cells"] for each in response.json().get("items", ())] == [["50000"], ["3"]]


def warm(site):
    """Returns the workers, each of which has been given work."""
    wait_for(lambda: len(site.poll("/status").get("workers", ())) == 2, 60)

    def busy_workers():
        response = ask(site)
        assert is_right(response), response.text
        workers = [psutil.Process(each["pid"]) for each in site.get("/status")["workers"]]
        return len(workers) == 2 and all(map(scanners_of, workers)) and workers

    # One that has just been started again may not be taking scans yet.
    return wait_for(busy_workers, 60)


def jobs(site):
    return [key for key in site.redis.keys("busboard:scan:*") if not key.endswith(b"replies")]


@contextmanager
def held_up(site):
    """Yields a worker and its scanners, which do nothing until they are resumed."""
    worker = warm(site)[0]
    scanners = scanners_of(worker)
    # One that is still starting would take over.
    wait_for(lambda: sum(each.cpu_percent(0.2) for each in scanners) == 0)
    for each in scanners:
        each.suspend()
    try:
        yield worker, scanners
    finally:
        for each in scanners:
            with suppress(psutil.NoSuchProcess):
                each.resume()


@contextmanager
def under_way(site):
    with ThreadPoolExecutor() as threads:
        search, seen = threads.submit(ask, site), []

        def is_stuck():
            seen.append(set(jobs(site)))
            return len(seen) > 8 and seen[-1] & seen[-8]

        wait_for(is_stuck)
        yield search


@pytest.mark.parametrize("fault", ["scanner killed", "worker stopped", "worker killed"])
def test_search_goes_on(site, fault):
    with held_up(site) as (worker, scanners), under_way(site) as search:
        if fault == "worker stopped":
            worker.terminate()
            wait_for(lambda: has_ended(worker), 7)
        elif fault == "worker killed":
            worker.kill()
        for each in scanners:
            with suppress(psutil.NoSuchProcess):
                each.kill() if fault == "scanner killed" else each.resume()
        assert is_right(search.result()), search.result().text
    wait_for(lambda: all(map(has_ended, scanners)))
    wait_for(lambda: not site.redis.keys("busboard:*scan*"))


def test_limits_stop_a_search_with_their_reason(site):
    with held_up(site):
        assert "time limit of 8 s (BUSBOARD_MAX_SCAN_SECONDS)" in ask(site).json()["detail"]
    large = uploaded(site, [Message("a", b"x" * (60 * MIB)), *numbered(0, 30_000)])
    response = site.api.get(PATH, params={"recording": large["id"], "subject": "a"})
    assert "memory limit of 400" in response.text[:500]
    warm(site)


def test_question_past_the_memory_limit_stops_with_that_reason(site):
    source = f"RECORDING('{site.recording_name}')"
    query = f"SELECT COUNT(*) FROM {source} a JOIN {source} b ON REPEAT(a.n || ' ', 9000) = b.n"
    failed = site.run("ask", query, check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "memory limit of 400" in failed.stderr, failed.stderr
    warm(site)


def test_client_that_hangs_up_cancels_its_scans(site):
    with held_up(site), socket.create_connection(("127.0.0.1", site.port)) as client:
        head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {site.token('admin')}"
        client.sendall(f"GET /api/v1{PATH}?{urlencode(site.question)} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        wait_for(lambda: len(jobs(site)) == 2)
        client.close()
        wait_for(lambda: not jobs(site), 3)


def test_full_redis_is_named_and_a_restarted_one_is_outlasted(site):
    warm(site)
    site.redis.config_set("maxmemory", 1)
    try:
        response = ask(site)
    finally:
        site.redis.config_set("maxmemory", 0)
    assert (response.status_code, "Redis is out of memory" in response.text) == (503, True)
    with held_up(site) as (_, scanners), under_way(site) as search:
        site.child("redis").kill()
        for each in scanners:
            each.resume()
        assert search.result().status_code in (200, 503)
    wait_for(lambda: is_right(ask(site)), 60)
