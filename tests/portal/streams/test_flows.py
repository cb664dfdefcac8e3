"""From bus to stream to query to bus, in a running installation."""

import json

import pytest

from bus.codecs import encode
from bus.fields import Field, FieldType
from bus.message import Message
from bus.times import SECOND_US, format_time, now_us, parse_time
from tests.support.areas.streams import json_message, post, rows, start, wait_for_state
from tests.support.areas.topology import check_topology_is_of_one_moment
from tests.support.installation import unique
from tests.support.sockets import open_socket
from tests.support.waiting import wait_for

CALLS = {"id": "long", "service": "string", "ms": "float"}


@pytest.fixture
def stream(installation):
    name = unique("Calls")
    installation.apply(streams=[{"name": name, "columns": CALLS}])
    return name


def input_adapter(bus, stream, subject="calls.>", **settings):
    return {
        "name": f"{stream}-in",
        "direction": "input",
        "bus": bus,
        "subject": subject,
        "stream": stream,
    } | settings


def test_messages_become_rows_and_results_go_back_on_a_bus(installation, nats_server, stream):
    bus, slow = (
        installation.add_bus("nats", url=nats_server.url, subjects=["slow.>"], exclude=["calls.>"]),
        f"{stream}Slow",
    )
    start(
        installation,
        adapters=[
            input_adapter(bus, stream),
            {"name": slow, "direction": "output", "bus": bus, "subject_column": "target", "stream": slow},
        ],
        queries=[
            {
                "name": slow,
                "ccl": f"INSERT INTO {slow} SELECT id, 'slow.' || service AS target FROM {stream} WHERE ms > 250",
            }
        ],
    )
    typed = encode([Field("id", FieldType.U8, 2), Field("ms", FieldType.F32, 300.0)], "rendezvous")
    payloads = [b'{"id":9007199254740993,"service":"risk","ms":400}', typed, b'{"id":[1],"ms":1}', b""]
    nats_server.publish([("other", b"{}"), *(("calls.x", payload) for payload in payloads)])
    assert rows(installation, stream, 4) == [
        {"id": 9007199254740993, "service": "risk", "ms": 400.0},
        {"id": 2, "service": None, "ms": 300.0},
        {"id": None, "service": None, "ms": 1.0},
        {"id": None, "service": None, "ms": None},
    ]
    page = wait_for(
        lambda: (found := installation.get(f"/buses/{bus}/messages", subject="slow.>"))["items"] and found
    )
    assert [item["preview"] for item in page["items"]] == ['{"id":9007199254740993,"target":"slow.risk"}']
    assert page["marks"] == [], "taking on an adapter's subject must not cost the bridge an outage"
    (misfit,) = installation.get(f"/adapters/{stream}-in")["misfits"]
    assert (misfit["column"], misfit["count"], "calls.x" in misfit["example"]) == ("id", 1, True)
    assert (
        "NULL"
        in wait_for(lambda: (out := installation.component("adapter", slow))["dropped"] == 1 and out)[
            "last_error"
        ]
    )

    nats_server.kill()
    assert (
        nats_server.url in wait_for_state(installation, "adapter", f"{stream}-in", "degraded")["last_error"]
    )
    wait_for_state(installation, "adapter", slow, "retrying")
    nats_server.start()
    wait_for_state(installation, "adapter", f"{stream}-in", "running")


def test_stopped_adapter_skips_what_came_meanwhile(installation, stream):
    bus = installation.add_bus()
    for number, enabled in enumerate([True, False, True]):
        start(installation, adapters=[input_adapter(bus, stream, enabled=enabled)])
        installation.publish(bus, json_message("calls.x", id=number))
        rows(installation, stream, 1)
    assert [row["id"] for row in rows(installation, stream, 2)] == [0, 2]


def test_absence_is_noticed_while_the_streams_are_idle(installation, stream):
    replies, missing = unique("Replies"), unique("Missing")
    ccl = f"""INSERT INTO {missing} SELECT q.id FROM {stream} AS q, {replies} AS r
        MATCHING [2 SECONDS: q, !r] ON q.id = r.id"""
    installation.apply(
        streams=[{"name": replies, "columns": {"id": "long"}}], queries=[{"name": missing, "ccl": ccl}]
    )
    # No wait: a query begins with what was appended after it was saved.
    post(installation, stream, [{"id": 1}, {"id": 2}])
    post(installation, replies, [{"id": 1}])
    (result,) = rows(installation, missing, 1, with_time=True)
    asked = rows(installation, stream, 2, with_time=True)[1]
    assert (result["id"], parse_time(result["_time"]) - parse_time(asked["_time"])) == (2, 2 * SECOND_US)


def test_time_column_orders_rows_and_sets_late_ones_aside(installation):
    name, ordered = unique("Dated"), unique("Ordered")
    start(
        installation,
        streams=[
            {
                "name": name,
                "columns": {"n": "long", "at": "timestamp"},
                "time_column": "at",
                "lateness_ms": 1500,
            }
        ],
        queries=[{"name": ordered, "ccl": f"INSERT INTO {ordered} SELECT n FROM {name}"}],
    )
    seconds = [10, 9, 8, 11, None, 10**10]
    dated = [
        {"n": second, "at": second and format_time((1_600_000_000 + second) * SECOND_US)}
        for second in seconds
    ]
    assert post(installation, name, dated)["set_aside"] == 3
    assert [row["n"] for row in rows(installation, ordered, 3)] == [9, 10, 11]
    aside = installation.get(f"/streams/{name}/rows", set_aside=True)["items"]
    assert [(row["n"], row["_reason"][:4]) for row in aside] == [
        (10**10, "more"),
        (None, "its "),
        (8, "late"),
    ]
    wait_for(lambda: installation.get(f"/streams/{name}")["set_aside"] == 3)


def test_changed_query_goes_on_where_the_old_one_stopped(installation, stream):
    out = unique("Out")
    for number in range(2):
        start(
            installation,
            queries=[
                {"name": out, "ccl": f"INSERT INTO {out} SELECT id + {100 * number} AS n FROM {stream}"}
            ],
        )
        post(installation, stream, [{"id": number}])
        rows(installation, out, number + 1)
    assert rows(installation, out, 2) == [{"n": 0}, {"n": 101}]


def test_rows_are_paged_and_a_bad_request_appends_none(installation, stream):
    post(installation, stream, [{"id": n} for n in range(25)])
    response = installation.api.post(f"/streams/{stream}/rows", json=[{"id": 1}, {"id": "x"}])
    assert (response.status_code, "row 2" in response.json()["detail"].lower()) == (422, True)
    assert (
        installation.api.post(f"/streams/{stream}/typed", json={"cells": {"ms": "fast"}}).json()["part"]
        == "ms"
    )
    installation.api.post(f"/streams/{stream}/typed", json={"cells": {"id": "25", "ms": None}})
    assert [row["id"] for row in rows(installation, stream, 26, limit=7)] == list(range(26))


def test_live_query_starts_from_history_and_keeps_every_group_current(installation, stream):
    post(installation, stream, [{"service": "rare", "ms": 1}] + [{"service": "busy", "ms": 1}] * 1500)
    with open_socket(installation) as page:
        page.subscribe(
            "query", ccl=f"SELECT service, COUNT(*) AS n FROM {stream} KEEP 1 HOUR GROUP BY service"
        )
        frames = [page.data()]
        post(installation, stream, [{"service": "new"}])
        while sum(frame["results"] for frame in frames) < 1502:
            frames.append(page.data())
        page.subscribe("query", ccl=f"SELECT sevrice FROM {stream}")
        error = page.frame()["error"]
    assert dict(row["cells"] for frame in frames for row in frame["rows"]) == {
        "rare": "1",
        "busy": "1500",
        "new": "1",
    }
    assert all(len(frame["rows"]) + frame["skipped"] == frame["results"] for frame in frames)
    assert (frames[0]["key_columns"], error["part"], error["start"], error["end"]) == (
        ["service"],
        "ccl",
        7,
        14,
    )


def test_items_in_a_zone_are_counted_beside_a_fast_clock(installation):
    bus, name = installation.add_bus(), unique("Plant")
    columns = {"größe": "float", "温度": "long", "at": "timestamp"}
    start(
        installation,
        streams=[{"name": name, "columns": columns, "time_column": "at", "lateness_ms": 60_000}],
        adapters=[input_adapter(bus, name, each="r", time_zone="+09:00")],
    )

    def reading(number, fast_seconds=0):
        local = format_time(now_us() + (9 * 3600 + fast_seconds) * SECOND_US).removesuffix("+00:00")
        return json_message("calls.a", at=local, r=[{"größe": "1.5", "温度": number}] * 2)

    installation.publish(bus, json_message("calls.a", r=[]), reading(0, 120), *map(reading, range(1, 10)))
    assert [row["温度"] for row in rows(installation, name, 20)].count(9) == 2
    adapter = installation.get(f"/adapters/{name}-in")
    assert (adapter["rows"], adapter["without_items"], adapter["misfits"]) == (20, 1, [])
    assert parse_time(installation.get(f"/streams/{name}")["watermark"]) < now_us()


def test_stream_is_made_from_a_subject_and_a_query_saved_on_it(installation):
    bus, name = installation.add_bus(), unique("Made")
    message = Message("shop.orders", json.dumps({"id": 1, "to": {"city": "Zürich"}}).encode())
    installation.publish(bus, message)
    proposal = installation.get(f"/buses/{bus}/proposal", subject="shop.orders")
    assert (proposal["stream"], [column["source"] for column in proposal["columns"]]) == (
        "ShopOrders",
        ["", "to.city"],
    )
    request = {"bus": bus, "subject": "shop.orders", "stream": name, "columns": proposal["columns"]}
    assert [installation.api.post("/streams", json=request).status_code for _ in range(2)] == [200, 422]
    draft = {"name": name, "ccl": f"SELECT id FROM {name}"}
    assert installation.api.post("/queries", json=draft).json()["part"] == "into"
    assert installation.api.post("/queries", json=draft | {"into": f"{name}Ids"}).json()["writes"] == [
        f"{name}Ids"
    ]
    installation.publish(bus, message)
    assert (list(rows(installation, name, 1)[0].values()), rows(installation, f"{name}Ids", 1)) == (
        [1, "Zürich"],
        [{"id": 1}],
    )


def test_changed_query_takes_over_rows_that_were_waiting_for_their_turn(installation):
    name, out = unique("Dated"), unique("Out")
    columns = {"n": "long", "at": "timestamp"}
    installation.apply(
        streams=[{"name": name, "columns": columns, "time_column": "at", "lateness_ms": 600_000}]
    )
    start(installation, queries=[{"name": out, "ccl": f"INSERT INTO {out} SELECT n FROM {name}"}])
    post(installation, name, [{"n": 1, "at": "2020-01-01T00:00:00Z"}, {"n": 2, "at": "2020-01-02T00:00:00Z"}])
    rows(installation, out, 1)
    start(installation, queries=[{"name": out, "ccl": f"INSERT INTO {out} SELECT -n AS n FROM {name}"}])
    post(installation, name, [{"n": 3, "at": "2020-01-03T00:00:00Z"}])
    assert rows(installation, out, 2) == [{"n": 1}, {"n": -2}]


def test_results_of_two_queries_keep_their_times_in_one_stream(installation):
    names, union = [unique("Ahead"), unique("Behind")], unique("Union")
    columns = {"n": "long", "at": "timestamp"}
    start(
        installation,
        streams=[{"name": name, "columns": columns, "time_column": "at", "lateness_ms": 0} for name in names],
        queries=[{"name": name, "ccl": f"INSERT INTO {union} SELECT * FROM {name}"} for name in names],
    )
    for count, (name, year) in enumerate([(names[1], 2001), (names[0], 2020), (names[1], 2002)], 1):
        post(installation, name, [{"n": year, "at": f"{year}-01-01T00:00:00Z"}])
        results = rows(installation, union, count, with_time=True)
    assert [row["_time"] for row in results] == [row["at"] for row in results]


def test_components_start_from_the_configuration_of_one_moment(installation):
    check_topology_is_of_one_moment(installation)
