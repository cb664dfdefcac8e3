"""Numbered messages through a sender, two certified adapters, a query and a receiver, under kill -9."""

import subprocess
from contextlib import suppress
from functools import partial
from random import Random

import psutil
import pytest

from bus.files.lines import write_line
from tests.support.areas.streams import json_message, start
from tests.support.waiting import wait_for

VICTIMS = [
    "sender",
    ("adapter", "first"),
    "redis",
    ("adapter", "out"),
    "broker",
    ("query", "copy"),
    ("adapter", "last"),
]


def certified(name, direction, subject, stream, **settings):
    own = {"name": name, "ledger": f"{name}.ledger"} | settings
    return {
        "name": name,
        "direction": direction,
        "bus": "b",
        "subject": subject,
        "stream": stream,
        "certified": own,
    }


@pytest.mark.drill
def test_every_number_arrives_once_and_in_order(fragile, nats_server, tmp_path):
    send_under_kills(fragile, nats_server, tmp_path, count=6000, kills=3)


@pytest.mark.drill
@pytest.mark.timeout(900)
def test_every_number_arrives_whatever_is_killed(start_installation, nats_server, tmp_path):
    send_under_kills(start_installation(), nats_server, tmp_path, count=100_000, kills=30)


def send_under_kills(own, nats_server, tmp_path, count, kills):
    random = Random(count)
    own.add_bus("nats", name="b", url=nats_server.url, subjects=["nothing"])
    start(
        own,
        streams=[{"name": name, "columns": {"n": "long"}} for name in ("In", "Middle", "End")],
        queries=[{"name": "copy", "ccl": "INSERT INTO Middle SELECT * FROM In"}],
        adapters=[
            certified("first", "input", "in", "In"),
            certified("out", "output", "out", "Middle", listeners=["last"]),
            certified("last", "input", "out", "End"),
        ],
    )

    def send(*more):
        settings = ["--bus", "b", "--cm-name", "s", "--ledger", tmp_path / "s", "--listener", "first"]
        return own.spawn("send", *settings, *more, stderr=subprocess.PIPE)

    def living_holder(kind, name):
        with suppress(psutil.NoSuchProcess, StopIteration, KeyError, AssertionError):  # it is just moving
            return own.component(kind, name)["state"] == "running" and own.worker_holding(kind, name)

    def arrived(stream):
        return next(iter(own.poll(f"/streams/{stream}/rows", limit=1).get("items", ())), {}).get("n", 0)

    # One file for each kill, so that every kill finds messages under way.
    for turn in range(kills):
        first, end = (1 + count * each // kills for each in (turn, turn + 1))
        (tmp_path / "n.jsonl").write_bytes(
            b"\n".join(write_line(json_message("in", n=n)) for n in range(first, end))
        )
        sender, watched, victim = (
            send("--file", tmp_path / "n.jsonl"),
            random.choice(["In", "Middle"]),
            VICTIMS[turn % len(VICTIMS)],
        )
        if isinstance(victim, tuple):
            victim = wait_for(partial(living_holder, *victim), 60)
        victim = {"sender": sender, "broker": nats_server}.get(victim) or (
            own.child("redis") if victim == "redis" else victim
        )
        wait_for(lambda watched=watched, first=first: arrived(watched) >= first, 60)
        with suppress(psutil.NoSuchProcess):
            victim.kill()
        if victim is nats_server:
            nats_server.start()
        sender.communicate(timeout=120)
        if sender.returncode:
            assert victim is sender
            with send() as again:
                assert again.wait(120) == 0, again.stderr.read()
        wait_for(lambda: len(own.poll("/status").get("workers", ())) == 2, 60)
    wait_for(lambda: arrived("End") == count, 120)
    assert [row["n"] for row in own.get_all("/streams/End/rows")] == list(range(count, 0, -1))
