import csv
import io
from datetime import UTC, datetime
from random import Random

import pytest
import yaml

from bus.message import Message
from cep.metrics.xml.reader import read_schema
from portal.client import ClientError, connect
from tests.support.areas.streams import post, start_cube, wait_for_state
from tests.support.installation import unique
from tests.support.metrics import (
    by_key,
    calls_xml,
    generated_calls,
    grouped_by_sql,
    hierarchy,
    measurement,
    post_facts,
    services_xml,
    stored_nodes,
    wait_for_facts,
)
from tests.support.sockets import open_socket
from tests.support.waiting import wait_for

CALLS = generated_calls(Random(1), 800)
NOON = {"timestamp": "2026-03-08T12:00:00Z"}
RANGE = {"since": "2023-01-30T11:00:00Z", "until": "2023-01-30T13:00:00Z"}


@pytest.fixture(scope="module")
def filled(installation):
    name = start_cube(installation, calls_xml(unique("Calls")))
    post_facts(installation, name, CALLS)
    return name


@pytest.fixture
def client(installation):
    return connect(installation.url, installation.token("admin"))


def test_bad_fact_is_set_aside_and_a_repeated_request_counts_once(installation):
    name = start_cube(installation, services_xml(unique("S")))
    facts = [NOON | {"service": "a"}, NOON | {"duration_us": "slow"}, NOON | {"servce": "a"}, 5, {}]
    answers = [
        installation.api.post(
            f"/metrics/schemas/{name}/facts", json=facts, headers={"Idempotency-Key": "k"}
        ).json()
        for _ in range(2)
    ]
    assert [(each["accepted"], each["repeated"]) for each in answers] == [(1, False), (1, True)]
    assert [each["index"] for each in answers[0]["reasons"]] == [1, 2, 3, 4]
    post_facts(installation, name, [NOON | {"service": "a"}])
    wait_for_facts(installation, name, 2)
    assert [
        each["Hits"] for each in stored_nodes(installation, f"{name}/Calls/ByService", ["days"]).values()
    ] == [2]
    set_aside = installation.get_all(f"/metrics/schemas/{name}/set-aside")
    assert len(set_aside) == installation.get(f"/metrics/schemas/{name}")["set_aside"] == 4
    assert "duration_us: 'slow' is no LONG" in set_aside[-1]["reason"]


def test_snapshot_query_filters_on_dimensions_and_measurements_in_pages(client, filled):
    nodes = client.schema(filled).query("C/All", "minutes", "service = 'a' AND Hits > 2", batch_size=7)
    assert by_key(node._asdict() for node in nodes) == {
        key: values
        for key, values in grouped_by_sql(CALLS).items()
        if len(key) == 4 and key[0] == "a" and values["Hits"] > 2
    }
    with pytest.raises(ClientError, match=r"Hitz.*did you mean .?Hits"):
        list(client.schema(filled).query("C/All", where="Hitz > 1"))


def test_streaming_query_gives_each_change(installation, client):
    schema = client.schema(start_cube(installation, services_xml(unique("S"))))
    assert schema.attributes == {"timestamp": "TIMESTAMP", "service": "STRING", "duration_us": "LONG"}
    fact = {"timestamp": datetime(2026, 3, 8, tzinfo=UTC), "service": "a", "duration_us": 1}
    nodes = schema.query("Calls/ByService", where="service = 'a'", streaming=True)
    with open_socket(installation) as page:
        page.subscribe("metric_nodes", hierarchy=schema.hierarchies[0], where="Hits = 2")
        for hits in (1, 2):
            published = schema.publish([fact, fact | {"service": "b"}, {"service": 1}], batch_size=2)
            assert (published.accepted, published.reasons[0][0]) == (2, 2)
            assert next(nodes).values["Hits"] == hits
        assert page.data(lambda data: data["items"])["items"][0]["values"]["Hits"] == 2


def test_client_says_what_is_wrong_with_its_address_or_token(installation):
    with pytest.raises(ClientError, match="Bearer"):
        connect(installation.url, "wrong")
    with pytest.raises(ClientError, match="write it like http"):
        connect("localhost:8000", "token")


def test_installed_functions_are_listed_and_keep_their_context(installation, client):
    listed = {each["name"]: each for each in client.functions()}
    assert listed["Example.SHARE_ABOVE"]["context"] == ["above", "all"]
    assert listed["Example.BY_WORD"]["multivalued"]
    more = measurement("Slow", "Example.SHARE_ABOVE", VALUE="duration_us", LIMIT="10")
    more += measurement("Pods", "Example.BY_WORD", WORD="pod")
    xml = calls_xml(unique("Custom"), hierarchy("H", ["service"], ["Slow", "Pods"]), more)
    for lateness_ms, duration_us in ((1, 5), (2, 50)):  # the change restarts the cube
        name = start_cube(installation, xml, lateness_ms=lateness_ms)
        post_facts(installation, name, [NOON | {"service": "a", "pod": "X", "duration_us": duration_us}])
    assert stored_nodes(installation, f"{name}/C/H", ["service"]) == {("a",): {"Slow": 0.5, "Pods": {"x": 2}}}


def test_view_drills_down_and_charts_the_level_that_suits(installation, filled):
    expected = grouped_by_sql(CALLS)
    view = installation.get("/metrics/view", hierarchy=f"{filled}/C/All", **RANGE)
    assert {(row["label"],): row["values"] for row in view["rows"]} == {
        key: values for key, values in expected.items() if len(key) == 1
    }
    assert (view["chart"]["level"], len(view["chart"]["times_ms"])) == ("minutes", 120)
    week = RANGE | {"since": "2023-01-23T13:00:00Z"}
    view = installation.get("/metrics/view", hierarchy=f"{filled}/C/All", path=['"a"', '"p1"'], **week)
    assert (view["chart"]["level"], view["total"]) == ("hours", expected["a", "p1"])


def test_csv_keeps_text_as_text(installation):
    name = start_cube(installation, services_xml(unique("S")))
    post_facts(installation, name, [NOON | {"service": "=1+1", "duration_us": -5}])
    response = installation.api.get("/metrics/nodes.csv", params={"hierarchy": f"{name}/Calls/ByService"})
    (row,) = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig")))
    assert (row["service"], row["TotalDuration"]) == ("'=1+1", "-5")


def test_make_metrics_from_a_stream_and_export_it(installation):
    stream, name = unique("Orders"), unique("Made")
    installation.apply(streams=[{"name": stream, "columns": {"side": "string", "qty": "integer"}}])
    draft = {"name": name, "stream": stream, "dimensions": ["side"], "time_units": ["MINUTE", "HOUR"]}
    total = {"name": "Qty", "function": "System.SUM", "parameters": {"PARAM1": "side"}}
    refusal = installation.api.post("/metrics/schemas", json=draft | {"measurements": [total]}).json()
    assert "side is a STRING" in refusal["detail"]
    total["parameters"]["PARAM1"] = "qty"
    made = installation.api.post("/metrics/schemas", json=draft | {"measurements": [total]}).json()
    wait_for_state(installation, "cube", name, "running")
    post(installation, stream, [{"side": "buy", "qty": 2}, {"side": "buy", "qty": 3}])
    wait_for_facts(installation, name, 2)
    assert installation.get("/metrics/view", hierarchy=made["hierarchies"][0]["path"])["total"] == {"Qty": 5}

    exported = yaml.safe_load(installation.api.get("/configuration").text)["metrics"]
    (item,) = [each for each in exported if each["name"] == name]
    assert read_schema(item["schema"]) == read_schema(
        installation.api.get(f"/metrics/schemas/{name}/xml").text
    )
    broken = yaml.safe_dump({"streams": [{"name": stream, "columns": {"side": "string"}}]})
    assert f"would break metric schema {name}" in installation.api.post("/configuration", content=broken).text


def test_every_bus_is_measured_by_prefix_and_by_watched_pattern(installation):
    bus = installation.add_bus(metrics_depth=1)
    assert installation.api.post("/metrics/watches", json={"bus": bus, "subject": "*.new"}).is_success
    wait_for_state(installation, "cube", "BusTraffic", "running")
    installation.publish(bus, Message("orders.new", b"12345"), Message("orders.old.x", b"1"), Message("ping"))

    def rows(name):
        view = installation.get("/metrics/view", hierarchy=f"BusTraffic/Messages/{name}", path=f'"{bus}"')
        return {row["label"]: (row["values"]["Messages"], row["values"]["Bytes"]) for row in view["rows"]}

    assert wait_for(lambda: rows("BySubject")) == {"orders.>": (2, 6), "ping": (1, 0)}
    assert rows("Watched") == {"*.new": (1, 5)}
