"""Bridges, queries and cubes that are split over workers give what whole ones give."""

from collections import defaultdict
from random import Random

import pytest
import yaml

from bus.times import SECOND_US, format_time
from tests.support.areas.alerts import incidents, start_rules
from tests.support.areas.streams import post, rows, start, start_cube
from tests.support.installation import unique
from tests.support.metrics import (
    calls_xml,
    generated_calls,
    grouped_by_sql,
    hierarchy,
    post_facts,
    stored_nodes,
    wait_for_facts,
)
from tests.support.waiting import wait_for

CALLS = {"timestamp": "timestamp", "service": "string", "pod": "string", "duration_us": "long"}
KEEP_FACTS = '<retention-policy type="fact" period="50" unit="YEAR"/>'


def spread(installation, kind, name, count):
    """Waits until so many partitions run, on both workers."""

    def is_spread():
        parts = installation.parts(kind, name)
        states, workers = ({each[key] for each in parts} for key in ("state", "worker"))
        return (len(parts), states, len(workers)) == (count, {"running"}, min(count, 2))

    wait_for(is_spread)


def by(key, items, value):
    grouped = defaultdict(list)
    for item in items:
        grouped[item[key]].append(value(item))
    return grouped


def test_split_bridge_logs_each_message_once_and_keeps_each_subject_in_order(installation, nats_server):
    settings = {"url": nats_server.url, "subjects": ["a.>", "b.*", "c"]}
    bus, stream = installation.add_bus("nats", partitions=2, **settings), unique("S")
    # It asks for some of the second partition's subjects, and some of nobody's.
    adapter = {"name": unique("in"), "direction": "input", "bus": bus, "subject": "*.x", "stream": stream}
    start(installation, streams=[{"name": stream, "columns": {"n": "long"}}], adapters=[adapter])
    subjects, sent = ["a.x", "a.y.z", "b.x", "b.y", "c", "d.x", "d.y"], []
    for partitions in (2, 3, 1):
        installation.add_bus("nats", name=bus, partitions=partitions, **settings)
        start(installation, adapters=[adapter])
        more = [{"subject": subjects[n % 7], "n": n} for n in range(len(sent), len(sent) + 700)]
        nats_server.publish((each["subject"], b'{"n":%d}' % each["n"]) for each in more)
        sent += more
        installation.wait_for_bus(bus, received=len(sent) // 7 * 6)
        assert len(installation.parts("bridge", bus)) == partitions
    expected = by("subject", [each for each in sent if each["subject"] != "d.y"], lambda each: each["n"])
    logged = installation.get_all(f"/buses/{bus}/messages")[::-1]
    assert by("subject", logged, lambda each: yaml.safe_load(each["preview"])["n"]) == expected
    counts = {each["subject"]: each["count"] for each in installation.get_all(f"/buses/{bus}/subjects")}
    assert counts == dict.fromkeys(expected, 300)
    numbers = sorted(each["n"] for each in rows(installation, stream, 900))
    assert numbers == [each["n"] for each in sent if each["subject"].endswith(".x")]


@pytest.mark.parametrize(
    ("sections", "complaint"),
    [
        (
            {"buses": [{"name": "b", "kind": "local", "partitions": 2}]},
            "each of the 2 needs a pattern of its own",
        ),
        (
            {"buses": [{"name": "b", "kind": "local", "subjects": ["a.>", "*.b"], "partitions": 2}]},
            "'a.>' and '*.b' overlap",
        ),
        ({"metrics": [{"schema": calls_xml(), "partitions": 17}]}, "less than or equal to 16"),
        (
            {
                "streams": [{"name": "Whole", "columns": CALLS}],
                "queries": [
                    {"name": "q", "ccl": "INSERT INTO Out SELECT COUNT(*) AS n FROM Whole", "partitions": 2}
                ],
            },
            "none of its statements can be split",
        ),
    ],
)
def test_what_cannot_be_split_is_refused(installation, sections, complaint):
    response = installation.api.post("/configuration", content=yaml.safe_dump(sections))
    assert response.status_code == 422
    assert complaint in response.json()["detail"]


def test_split_query_gives_each_key_the_rows_and_times_of_the_whole(installation):
    calls, whole, split = unique("Calls"), unique("Whole"), unique("Split")

    def query(target, partitions):
        ccl = f"""INSERT INTO {target} SELECT pod, COUNT(*) AS n, SUM(duration_us) AS total
            FROM {calls} KEEP 2 SECONDS GROUP BY pod;
            INSERT INTO {target}Seen SELECT COUNT(*) AS n FROM {target} KEEP 1 SECOND OUTPUT EVERY 1 SECOND"""
        return {"name": target, "ccl": ccl, "partitions": partitions}

    def call(hour):
        """The last row only moves the time on."""
        first_us = (400_000 + hour) * 3600 * SECOND_US
        times = [*(first_us + n * 17_001 for n in range(300)), first_us + 600 * SECOND_US]
        pods = [*(f"p{n % 7}" for n in range(300)), "last"]
        batch = [
            {"timestamp": format_time(at), "pod": pod, "duration_us": at % 1000}
            for at, pod in zip(times, pods, strict=True)
        ]
        post(installation, calls, batch)

    def results(stream):
        found = [
            each for each in installation.get_all(f"/streams/{stream}/rows")[::-1] if each["pod"] != "last"
        ]
        return by("pod", found, dict)

    stream = {"name": calls, "columns": CALLS, "time_column": "timestamp", "lateness_ms": 300_000}
    start(installation, streams=[stream], queries=[query(whole, 1)])
    for hour, partitions in enumerate((3, 2, 1, 3)):
        start(installation, queries=[query(split, partitions)])
        spread(installation, "query", split, partitions)
        call(hour)
        for each in (whole, split):
            wait_for(lambda each=each, hour=hour: sum(map(len, results(each).values())) == 600 * (hour + 1))
        assert results(split) == results(whole)
    seen = rows(installation, f"{whole}Seen", 4 * 7)
    assert rows(installation, f"{split}Seen", len(seen))[: len(seen)] == seen
    assert "partitions: 3" in installation.api.get("/configuration").text


def test_split_cube_has_the_nodes_of_the_whole_however_often_it_is_split_anew(installation):
    name, stream = unique("Calls"), unique("Calls")
    installation.apply(streams=[{"name": stream, "columns": CALLS}])
    calls, levels = generated_calls(Random(5), 2500), ["service", "pod", "hours", "minutes"]
    by_time = hierarchy("ByTime", ["hours", "pod"], ["Hits"])
    few = calls_xml(name, hierarchy("All", levels[:2], ["Hits"]) + by_time, KEEP_FACTS)
    everything = calls_xml(name, more=KEEP_FACTS).replace("</cube>", f"{by_time}</cube>")
    for number, (xml, partitions) in enumerate(
        [(few, 3), (everything, 3), (everything, 2), (everything, 1), (everything, 4)]
    ):
        start_cube(installation, xml, partitions=partitions, **{"from": stream})
        post(installation, stream, calls[number * 500 : (number + 1) * 500])
    wait_for_facts(installation, name, len(calls))
    wait_for(lambda: not installation.get(f"/metrics/schemas/{name}")["filling"])
    spread(installation, "cube", name, 4)
    assert stored_nodes(installation, f"{name}/C/All") == grouped_by_sql(calls)
    for level in ("hours", "pod"):
        nodes = stored_nodes(installation, f"{name}/C/ByTime", [level])
        assert sum(each["Hits"] for each in nodes.values()) == len(calls)


def test_rules_on_a_split_cube_judge_the_keys_of_every_partition(installation):
    name, pods = unique("Calls"), [f"p{n}" for n in range(8)]
    rule = {"hierarchy": f"{name}/C/H", "level": "minutes", "set": "Max > 100"}
    start_rules(
        installation,
        rule | {"name": f"{name}-closed"},
        rule | {"name": f"{name}-live", "evaluate": "live"},
        metrics=[{"schema": calls_xml(name, hierarchy("H", ["pod", "minutes"], ["Max"])), "partitions": 3}],
    )
    for minute, duration_us in ((0, 150), (1, 5), (2, 5)):
        fact = {"timestamp": f"2026-03-08T12:0{minute}:05Z", "duration_us": duration_us}
        post_facts(installation, name, [fact | {"pod": pod} for pod in pods])
        assert len(incidents(installation, f"{name}-live", len(pods))) == len(pods)
    closed = incidents(installation, f"{name}-closed", len(pods), state="clear")
    assert sorted((each["key"]["pod"], each["until"][11:16]) for each in closed) == [
        (pod, "12:01") for pod in pods
    ]
