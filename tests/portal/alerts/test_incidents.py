"""Rules on hierarchies: live, previewed and backtested."""

import json
import subprocess
import sys

import yaml

from bus.message import Message
from bus.times import SECOND_US, format_time, parse_time
from tests.support.areas.alerts import Gauge, incidents, start_rules
from tests.support.areas.streams import json_message, start, start_cube
from tests.support.installation import unique
from tests.support.metrics import REQUESTS_FILE, SERVICES_FILE, needs_requests, post_facts, services_xml
from tests.support.peers.receivers import Webhook
from tests.support.servers import NatsServer
from tests.support.waiting import wait_for

NOON_US = parse_time("2026-03-08T12:00Z")
SLOW = {"level": "minutes", "set": "AvgDuration > 250000", "clear": "AvgDuration < 150000"}


def calls(durations, step_seconds=60):
    return [
        {
            "timestamp": format_time(NOON_US + n * step_seconds * SECOND_US),
            "service": "a",
            "duration_us": duration,
        }
        for n, duration in enumerate(durations)
        if duration is not None
    ]


def backtest(folder, rule, schema=SERVICES_FILE, facts=REQUESTS_FILE):
    (folder / "rules.yaml").write_text(yaml.safe_dump({"buses": [], "rules": [rule]}))
    command = [
        "-X",
        "importtime",
        "-m",
        "portal",
        "backtest",
        folder / "rules.yaml",
        "--schema",
        schema,
        "--facts",
        facts,
    ]
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert "django" not in result.stderr
    return list(map(json.loads, result.stdout.splitlines())) or result.stderr


@needs_requests
def test_backtest_finds_the_real_fault(tmp_path):
    found = backtest(tmp_path, {"name": "slow", "hierarchy": "Services/Calls/ByService"} | SLOW)
    assert next(each for each in found if each["key"] == {"service": "ts-basic-service"}) == {
        "time": "2023-01-30T12:00:00.000000+00:00",
        "rule": "slow",
        "key": {"service": "ts-basic-service"},
        "state": "set",
    }
    assert [each["state"] for each in found if each["key"]["service"] == "ts-basic-service"] == [
        "set",
        "clear",
    ]
    mistake = backtest(tmp_path, {"name": "slow", "hierarchy": "Services/Calls/ByService", "set": "Avg > 1"})
    assert "rules.yaml, line 5: rule 'slow': set: " in mistake


def test_preview_backtest_and_live_agree_on_a_hold(installation, started, tmp_path):
    xml, hook = (
        services_xml(unique("S")).replace('"MINUTE" frequency="1"', '"SECOND" frequency="10"'),
        started(Webhook()),
    )
    name = start_cube(installation, xml)
    rule = {"name": name, "hierarchy": f"{name}/Calls/ByService", "set": "AvgDuration > 100", "hold": "60s"}
    facts = calls([5] * 10 + [150] * 20 + [5] * 30 + [150] * 90 + [5] * 30, 1)
    start_rules(installation, rule | {"actions": [hook.action()]})
    post_facts(installation, name, facts)
    (live,) = incidents(installation, name, 1, state="clear")
    times = [format_time(NOON_US + seconds * SECOND_US) for seconds in (60, 120, 160)]
    assert [live["since"], live["set"], live["cleared"]] == times
    assert hook.states(2) == ["set", "clear"]

    draft = rule | {"name": "draft", "actions": [hook.action()]}
    preview = installation.client("viewer").post("/rule-preview", json={"rule": draft}).json()
    assert [[each["since"], each["set"], each["cleared"]] for each in preview["incidents"]] == [times]
    assert preview["thresholds"] == [{"condition": "set", "measurement": "AvgDuration", "value": 100}]
    (tmp_path / "s.xml").write_text(xml)
    (tmp_path / "f.jsonl").write_text("\n".join(map(json.dumps, facts)))
    assert [
        each["time"] for each in backtest(tmp_path, rule, tmp_path / "s.xml", tmp_path / "f.jsonl")
    ] == times[1:]
    assert (len(hook.alerts), incidents(installation, "draft")) == (2, [])


def test_gap_is_one_incident_whose_evidence_is_its_source_messages(installation):
    bus, name = installation.add_bus(), unique("S")
    start(
        installation,
        streams=[
            {"name": name, "columns": {"timestamp": "timestamp", "service": "string", "duration_us": "long"}}
        ],
        adapters=[{"name": name, "direction": "input", "bus": bus, "subject": "calls", "stream": name}],
    )
    rule = {"name": name, "hierarchy": f"{name}/Calls/ByService", "set": "AvgDuration > 100"}
    start_rules(installation, rule, metrics=[{"schema": services_xml(name), "from": name}])
    facts = calls([150, None, None, 150, 150, 150])
    others = [facts[0] | {"service": "b", "duration_us": 1}]
    installation.publish(
        bus, *(json_message("calls", **each) for each in [facts[0]] * 1200 + others + facts[1:])
    )
    (incident,) = incidents(installation, name, 1)
    detail = wait_for(
        lambda: (each := installation.get(f"/alerts/{incident['id']}"))["evidence"]["bus"] and each
    )
    assert [each["kind"] for each in detail["timeline"]] == ["set", "no_data", "data"]
    saved = installation.get_all(
        f"/buses/{bus}/messages", recording=detail["evidence"]["recording"], limit=300
    )
    assert (len(saved), detail["evidence"]["note"]) == (1000, "The latest 1,000 messages")
    raw = installation.api.get(
        f"/buses/{bus}/messages/{saved[0]['id']}/raw", params={"recording": detail["evidence"]["recording"]}
    )
    assert raw.json() == facts[0]
    chart = {key: value for key, value in detail["chart"].items() if key != "thresholds"}
    assert 150 in installation.get("/metrics/view", **chart)["chart"]["lines"][0]["values"]

    broken = yaml.safe_dump(
        {"metrics": [{"schema": services_xml(name).replace("AvgDuration", "Mean"), "from": name}]}
    )
    assert f"would break rule {name}" in installation.api.post("/configuration", content=broken).text
    installation.apply(rules=[rule | {"enabled": False}])
    assert installation.get(f"/alerts/{incident['id']}")["timeline"][-1]["note"] == "The rule was disabled."


def test_evidence_of_a_slot_that_is_timed_by_arrival_is_that_slots_messages(installation):
    bus, name = installation.add_bus(), unique("S")
    start(
        installation,
        streams=[{"name": name, "columns": {"service": "string", "duration_us": "long"}}],
        adapters=[{"name": name, "direction": "input", "bus": bus, "subject": "calls", "stream": name}],
    )
    rule = {"name": name, "hierarchy": f"{name}/Calls/ByService", "set": "AvgDuration > 100"}
    start_rules(
        installation, rule | {"evaluate": "live"}, metrics=[{"schema": services_xml(name), "from": name}]
    )
    sent = [("b", 1), ("a", 150), ("a", 160)]
    installation.publish(bus, *(json_message("calls", service=s, duration_us=us) for s, us in sent))
    path = f"/alerts/{incidents(installation, name, 1)[0]['id']}"
    evidence = wait_for(lambda: (each := installation.get(path)["evidence"])["recording"] and each)
    assert (evidence["bus"], evidence["note"]) == (bus, "2 messages")


def test_quiet_subject_is_told_apart_from_a_disconnected_bus(installation, started, tmp_path):
    server, quiet = started(NatsServer(tmp_path)), installation.add_bus()
    lost = installation.add_bus("nats", url=server.url)
    rules = [
        {"name": bus, "hierarchy": "BusTraffic/Messages/BySubject", "no_data": "alert"}
        | {"set": f"bus = '{bus}' AND prefix = 'beat'", "evaluate": "live"}
        for bus in (lost, quiet)
    ]
    down = {"name": unique("down"), "monitor": "buses", "set": f"bus = '{lost}' AND state != 'connected'"}
    server.kill()
    start_rules(installation, down, *rules)
    assert incidents(installation, down["name"], 1)[0]["key"] == {"bus": lost}
    (incident,) = incidents(installation, quiet, 1)
    assert (incident["key"], incident["no_data"]) == ({"bus": quiet, "prefix": "beat"}, True)
    assert incidents(installation, lost) == []
    installation.publish(quiet, Message("beat"))
    incidents(installation, quiet, 1, state="clear")
    installation.add_bus("nats", "disabled", name=lost, url=server.url, enabled=False)
    for each in (down, *rules):
        assert installation.api.delete(f"/rules/{each['name']}").status_code == 204


def test_pattern_clears_by_itself_and_is_counted_in_a_hierarchy_that_takes_no_rule(installation):
    gauge = Gauge(installation, set="", clear="", no_data_after="1s", severity="info")
    gauge.show(1)
    gauge.incidents(1, state="clear")
    evidence = gauge.detail(lambda detail: detail["evidence"]["recording"])["evidence"]
    (row,) = installation.get_all(f"/buses/{evidence['bus']}/messages", recording=evidence["recording"])
    assert (row["subject"], evidence["note"]) == (gauge.name, "1 row")
    own = {"hierarchy": "BusboardAlerts/Incidents/BySeverity"}
    wait_for(
        lambda: (
            installation.get("/metrics/view", **own, path=['"info"', f'"{gauge.name}"'])["total"]["Cleared"]
            == 1
        )
    )
    refusal = installation.api.post("/rules", json=own | {"name": "loop", "set": "Raised > 1"})
    assert "could set itself off" in refusal.json()["detail"]
