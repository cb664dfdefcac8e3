"""Tables under killed and frozen leaders, a lost zone, and a restart of everything."""

import threading
from contextlib import contextmanager
from random import Random

import pytest

from tests.support.areas.streams import post, rows, wait_for_state
from tests.support.areas.tables import ORDERS, put, start_table, table_rows, whole
from tests.support.servers import NatsServer
from tests.support.sockets import open_socket
from tests.support.waiting import wait_for


@pytest.fixture
def own(fragile):
    return fragile


@contextmanager
def writing(own, table, model):
    """Every write changes a row, so that each must have exactly one delta. Gives their count so far."""
    stopping, random, written = threading.Event(), Random(1), []

    def write():
        while not stopping.wait(0.02):
            batch = [
                {"id": key, "price": float(len(written)), "status": None}
                for key in random.sample(range(300), 20)
            ]
            is_deletion = len(written) % 5 == 4
            batch = [row for row in batch if row["id"] in model or not is_deletion]
            put(own, table, batch, "DELETE" if is_deletion else "PUT")
            for row in batch:
                model.pop(row["id"]) if is_deletion else model.update({row["id"]: row})
            written.append(len(batch))

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield written
    finally:
        assert thread.is_alive()
        stopping.set()
        thread.join()


@pytest.mark.drill
def test_feed_goes_on_when_the_leader_is_killed(own):
    start_table(
        own,
        {"streams": [{"name": "OrdersIn", "columns": ORDERS["columns"]}]},
        name="Orders",
        **{"from": "OrdersIn"},
    )
    orders = [{"id": n, "price": n / 4, "status": "new"} for n in range(200)]
    post(own, "OrdersIn", orders[:100])
    leader, follower = whole(own, "Orders", until=lambda replicas: replicas[0]["rows"] == 100)
    assert table_rows(own, "Orders") == orders[:100]
    own.worker(leader["worker"]).kill()
    post(own, "OrdersIn", orders[100:])
    after = whole(own, "Orders", until=lambda replicas: replicas[0]["rows"] == 200)
    assert (after[0]["worker"], table_rows(own, "Orders")) == (follower["worker"], orders)
    assert own.get("/tables/Orders/leaders")["items"][0]["began"] == "took over"


def test_no_write_is_lost_or_doubled_under_frozen_and_killed_leaders(own):
    name, model = start_table(own), {}

    def next_leader(earlier):
        return wait_for(
            lambda: (term := own.get(f"/tables/{name}/leaders")["items"][0])["worker"] != earlier and term
        )["worker"]

    with open_socket(own) as page:
        page.subscribe("grid", table=name, count=500)
        page.data()
        with writing(own, name, model) as written:
            wait_for(lambda: len(written) > 10)
            first = own.get(f"/tables/{name}/leaders")["items"][0]["worker"]
            frozen = own.worker(first)
            own.freeze(frozen)
            try:
                second = next_leader(first)
            finally:
                frozen.resume()
            wait_for(
                lambda: [each["state"] for each in own.get(f"/tables/{name}")["replicas"]] == ["running"] * 2
            )
            own.worker(second).kill()
            next_leader(second)
            count = len(written)
            wait_for(lambda: len(written) > count + 10)
        expected = [model[key] for key in sorted(model)]
        assert table_rows(own, name) == expected
        cells = [[str(row["id"]), str(row["price"]), None] for row in expected]
        wait_for(lambda: [row["cells"] for row in page.data()["rows"]] == cells)
    whole(own, name, until=lambda replicas: replicas[0]["position"] == sum(written))
    assert [each["_number"] for each in rows(own, f"{name}Delta", 0)] == list(range(1, sum(written) + 1))
    epochs = [each["epoch"] for each in own.get(f"/tables/{name}/leaders")["items"]]
    assert epochs == sorted(set(epochs), reverse=True)


@pytest.mark.drill
def test_partitions_outlive_a_zone_and_a_second_installation_ends_equal(own, installation, started, tmp_path):
    server, model = started(NatsServer(tmp_path)), {}
    link = {"subject": "tables.orders"}
    bus = {"kind": "nats", "url": server.url, "subjects": []}
    name = start_table(own, partitions=4, batch_size=30, share=link | {"bus": own.add_bus(**bus)})
    west = own.spawn("worker", "--name", "west", "--zone", "west")
    try:
        with writing(own, name, model) as written:
            wait_for(
                lambda: (
                    sum(
                        each["zone"] == "west" and each["state"] == "running"
                        for each in own.get(f"/tables/{name}")["replicas"]
                    )
                    == 4
                )
            )
            far = ORDERS | {"name": name, "batch_size": 30}
            start_table(installation, **far)
            put(installation, name, [{"id": -1}])
            installation.apply(tables=[far | {"follow": link | {"bus": installation.add_bus(**bus)}}])
            wait_for_state(installation, "follow", name, "running")
            for process in [
                own.worker(each["name"]) for each in own.get("/status")["workers"] if each["zone"] == "east"
            ]:
                process.kill()
            count = len(written)
            wait_for(lambda: len(written) > count + 15)
        expected = [model[key] for key in sorted(model)]
        assert table_rows(own, name) == expected
        wait_for(lambda: table_rows(installation, name) == expected)
        assert installation.api.put(f"/tables/{name}/rows", json=[]).status_code == 422
        installation.apply(tables=[far | {"enabled": False}])
    finally:
        west.terminate()
        west.wait()


@pytest.mark.drill
def test_table_comes_back_from_its_snapshot_and_a_trimmed_log(own):
    name = start_table(own)
    for turn in range(8):
        put(
            own,
            name,
            [
                {"id": n, "price": float(turn), "status": "x" * 400}
                for n in range(turn * 500, turn * 500 + 2000)
            ],
        )
    before = table_rows(own, name)
    assert own.get(f"/streams/{name}Delta")["retained"] < 16_000
    own.stop()
    own.start()
    assert table_rows(own, name) == before
    assert own.get(f"/tables/{name}/leaders")["items"][0]["began"] == "loaded"
