"""Incidents and notices under killed workers."""

import threading

import psutil
import pytest

from tests.support.areas.alerts import Gauge, incidents, start_rules
from tests.support.metrics import post_facts, services_xml
from tests.support.peers.receivers import Webhook
from tests.support.waiting import wait_for


@pytest.mark.drill
def test_killed_workers_neither_repeat_nor_lose_a_notice(fragile, started, tmp_path):
    own, hook, stuck = fragile, started(Webhook()), started(Webhook())
    stuck.may_answer = threading.Event()
    rule = {
        "name": "slow",
        "hierarchy": "Services/Calls/ByService",
        "set": "AvgDuration > 100",
        "no_data": "clear",
    }
    start_rules(
        own, rule | {"actions": [hook.action(), stuck.action()]}, metrics=[{"schema": services_xml()}]
    )
    gauge = Gauge(
        own, hook.action(), {"action": "journal", "when": "clear", "params": {"file": str(tmp_path / "j")}}
    )

    def call(minute, duration_us):
        post_facts(
            own,
            "Services",
            [{"timestamp": f"2026-03-08T12:0{minute}:05Z", "service": "a", "duration_us": duration_us}],
        )

    call(0, 150)
    call(1, 150)
    gauge.show(150)
    hook.states(2)
    wait_for(lambda: stuck.requests and {each["state"] for each in gauge.detail()["deliveries"]} == {"sent"})
    before = incidents(own, "slow")
    wait_for(lambda: own.get(f"/alerts/{before[0]['id']}")["deliveries"][0]["state"] == "sent")
    for process in (
        own.child("--tasks"),
        *(psutil.Process(each["pid"]) for each in own.get("/status")["workers"]),
    ):
        process.kill()
    stuck.may_answer.set()

    gauge.show(150)
    gauge.show(40)
    for minute, duration_us in ((2, 150), (3, 5), (4, 5)):
        call(minute, duration_us)
    assert hook.states(4) == ["set", "set", "clear", "clear"]
    (after,) = incidents(own, "slow")
    assert (after["since"], after["until"][11:16], len(gauge.incidents())) == (before[0]["since"], "12:03", 1)
    wait_for(lambda: stuck.alerts[-1]["state"] == "clear")
    assert stuck.requests[0]["Idempotency-Key"] == stuck.requests[1]["Idempotency-Key"]
    tasks = own.child("--tasks")
    tasks.terminate()
    tasks.wait(60)
    assert (tmp_path / "j").read_text() == f"{gauge.name} clear\nstopped\n"
