"""Every message that reaches a bus's log is in its history once, whatever is killed."""

import random
import threading
import time
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

import psutil
import pyarrow.parquet as pq
import pytest
import redis

from tests.benchmarks.load import nats_socket
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

RATE, PADDING = 3000, b"x" * 100


def publish(port, ended, sent):
    with nats_socket(port) as client:
        while not ended.wait(0.01):
            numbers = range(len(sent), len(sent) + RATE // 100)
            client.sendall(b"".join(b"PUB n 108\r\n%08d%s\r\n" % (n, PADDING) for n in numbers))
            sent += numbers
        client.sendall(b"PING\r\n")
        assert b"PONG\r\n" in client.makefile("rb")


def test_kills_and_a_loss_of_redis_double_nothing_and_lose_only_what_is_marked(
    start_installation, nats_server
):
    # So small a log makes many small files, and holds only some seconds.
    own = start_installation("--workers", "2", BUSBOARD_LOG_BYTES="512KiB")
    bus = own.add_bus("nats", url=nats_server.url, subjects=[">"])
    ended, sent, chance = threading.Event(), [], random.Random(1)
    (publisher := threading.Thread(target=publish, args=(nats_server.port, ended, sent))).start()

    def stored():
        return own.poll(f"/buses/{bus}").get("history", {}).get("messages", 0)

    def wait_for_more():
        before = wait_for(stored)
        wait_for(lambda: stored() > before + RATE, 60)
        time.sleep(chance.random())

    def has_merged():
        with own._database() as database:
            query = "SELECT MAX(id) - COUNT(*) FROM recordings_segment WHERE recording_id IS NOT NULL"
            return database.execute(query).fetchone()[0] >= 10

    def lose_redis():
        with redis.Redis.from_url(own.redis_url) as client:
            client.flushall()

    try:
        wait_for_more()
        link = own.get(f"/buses/{bus}/messages", order="oldest", limit=1)["items"][0]
        for fault in (
            lambda: own.worker_holding("rolling", bus).kill(),
            lambda: own.child("redis").kill(),
            lambda: own.child("--tasks").kill(),
            lambda: own.worker_holding("bridge", bus).kill(),
            lose_redis,
            lambda: own.worker_holding("rolling", bus).kill(),
        ):
            with suppress(psutil.NoSuchProcess):
                fault()
            wait_for(
                lambda: (
                    {own.component(kind, bus).get("state") for kind in ("bridge", "rolling")} == {"running"}
                ),
                60,
            )
            wait_for_more()
        wait_for(has_merged, 90)
    finally:
        ended.set()
        publisher.join()
    wait_for(
        lambda: own.get(f"/buses/{bus}/messages", limit=1)["items"][0]["preview"].startswith(
            f"{sent[-1]:08d}"
        )
    )
    assert own.get(f"/buses/{bus}/messages/{link['id']}")["time"] == link["time"]
    coverage = own.get(f"/buses/{bus}/messages", limit=1)["coverage"]
    received = own.get(f"/buses/{bus}")["received"]
    own.stop()

    with own._database() as database:
        query = 'SELECT file FROM recordings_segment WHERE recording_id IS NOT NULL ORDER BY "end", first'
        segments = database.execute(query).fetchall()
    rows = [
        row
        for (name,) in segments
        for row in pq.read_table(own.home / "files" / name, partitioning=None).to_pylist()
    ]
    numbers = [int(row["payload"][:8]) for row in rows]
    assert (numbers[0], numbers[-1]) == (0, sent[-1])
    assert all(each < later for each, later in pairwise(numbers))
    assert all(each["sequence"] < later["sequence"] for each, later in pairwise(rows))
    # Only the loss of Redis may cost messages that the log has had.
    assert sum(later["sequence"] - each["sequence"] > 1 for each, later in pairwise(rows)) <= 1
    marked = [
        (datetime.fromisoformat(gap["since"]), datetime.fromisoformat(gap["until"]))
        for gap in coverage["gaps"]
    ]
    for (each, number), (later, following) in pairwise(zip(rows, numbers, strict=True)):
        if following > number + 1:
            assert any(since <= later["time"] and each["time"] <= until for since, until in marked), (
                each,
                later,
            )
    print(
        f"{len(sent):,} sent, {received:,} logged, {len(rows):,} in {len(segments)} files; {coverage['text']}"
    )
