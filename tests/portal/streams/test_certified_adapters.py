"""Certified adapters, commands and programs in an installation."""

import json

from bus.message import Message
from tests.support.areas.streams import post, rows, start
from tests.support.brokers.jetstream import JetStreamServer
from tests.support.installation import unique
from tests.support.servers import NatsServer
from tests.support.waiting import wait_for


def adapter(direction, bus, subject, stream, **settings):
    name = unique(direction)
    certified = {"name": name, "ledger": f"{name}.ledger"} | settings
    return {
        "name": name,
        "direction": direction,
        "bus": bus,
        "subject": subject,
        "stream": stream,
        "certified": certified,
    }


def streams(*names):
    return [{"name": name, "columns": {"n": "long"}} for name in names]


def numbers(installation, stream, count):
    return sorted(row["n"] for row in rows(installation, stream, count))


def correspondent(installation, name):
    return next(each for each in installation.get("/correspondents")["items"] if each["name"] == name)


def test_from_send_through_adapters_to_a_listener_that_starts_late(installation, tmp_path):
    bus, stream = installation.add_bus(), unique("S")
    into, out = (
        adapter("input", bus, "in", stream),
        adapter("output", bus, "out", stream, listeners=["late", "gone"]),
    )
    start(installation, streams=streams(stream), adapters=[into, out])
    installation.run(
        "send",
        "--bus",
        bus,
        "--cm-name",
        "s",
        "--ledger",
        tmp_path / "s",
        "--listener",
        into["name"],
        "in",
        '{"n": 1}',
        '{"n": 2}',
    )
    installation.publish(bus, Message("in", b'{"n": 3}'))
    wait_for(lambda: correspondent(installation, into["name"])["uncertified"] == 1)
    listen = [
        "listen",
        "--bus",
        bus,
        "--cm-name",
        "late",
        "--ledger",
        tmp_path / "late",
        "--json",
        "out",
        "--count",
    ]
    printed = [line for count in (1, 2) for line in installation.run(*listen, count).stdout.splitlines()]
    assert [json.loads(line)["fields"] for line in printed] == [{"n": 1}, {"n": 2}, {"n": 3}]

    def backlog():
        return {
            each["name"]: each["unconfirmed"]
            for each in correspondent(installation, out["name"])["listeners"]
        }

    wait_for(lambda: backlog() == {"late": 0, "gone": 3})
    installation.api.delete(
        f"/correspondents/{correspondent(installation, out['name'])['id']}/listeners/gone"
    )
    wait_for(lambda: backlog() == {"late": 0})

    publisher = {
        "name": unique("p"),
        "kind": "publisher",
        "bus": bus,
        "certified": {"listeners": [into["name"]]},
    }
    installation.apply(
        adapters=[into | {"enabled": False}],
        programs=[publisher | {"messages": [{"subject": "in", "text": '{"n": 4}'}]}],
    )
    wait_for(
        lambda: (
            "Waiting for confirmations"
            in str(installation.get(f"/programs/{publisher['name']}/console")["log"])
        )
    )
    installation.apply(adapters=[into, out | {"enabled": False}])
    assert numbers(installation, stream, 4) == [1, 2, 3, 4]

    (installation.home / "ledgers" / out["certified"]["ledger"]).rename(tmp_path / "moved")
    installation.apply(adapters=[out])
    wait_for(lambda: "is gone" in correspondent(installation, out["name"])["problem"])


def test_adapter_runs_and_is_listed_on_a_nats_without_jetstream(installation, started, tmp_path):
    # The bridge listens to `>`, so the server does not refuse the question for JetStream's streams.
    bus, stream = installation.add_bus("nats", url=started(NatsServer(tmp_path)).url), unique("S")
    into = adapter("input", bus, "in", stream)
    start(installation, streams=streams(stream), adapters=[into])

    (listed,) = (each for each in installation.get_all("/adapters") if each["name"] == into["name"])
    assert (listed["status"]["state"], listed["status"]["last_error"]) == ("running", None)


def test_jetstream_gets_ids_and_is_read_by_a_durable_consumer(installation, started, tmp_path):
    server = started(JetStreamServer(tmp_path))
    server.add_stream("N")
    server.store_numbered("n.a", 3)
    bus, source, target = (
        installation.add_bus("nats", url=server.url, subjects=["nothing"]),
        unique("S"),
        unique("S"),
    )
    into = adapter("input", bus, "n.a", target)
    # An earlier holder of the name was given two messages, and stored none.
    consumer = {
        "durable_name": into["name"],
        "ack_policy": "all",
        "filter_subject": "n.a",
        "ack_wait": 10**12,
    }
    server.ask(f"CONSUMER.DURABLE.CREATE.N.{into['name']}", stream_name="N", config=consumer)
    server.requests([(f"$JS.API.CONSUMER.MSG.NEXT.N.{into['name']}", b"1", b"")] * 2)
    start(
        installation, streams=streams(source, target), adapters=[into, adapter("output", bus, "n.a", source)]
    )
    post(installation, source, [{"n": 4}, {"n": 5}])
    rows(installation, target, 5)
    assert [row["n"] for row in installation.get_all(f"/streams/{target}/rows")] == [5, 4, 3, 2, 1]
    wait_for(lambda: server.ask(f"CONSUMER.INFO.N.{into['name']}")["ack_floor"]["stream_seq"] == 5)
    assert "hdrs" in server.ask("STREAM.MSG.GET.N", seq=5)["message"]


def test_adapter_with_a_ledger_is_listed(installation):
    stream = unique("S")
    into = adapter("input", installation.add_bus(), "in", stream)
    installation.apply(streams=streams(stream), adapters=[into])
    assert into["name"] in [each["name"] for each in installation.get("/dataflow")["adapters"]]
