"""Programs in workers, in files, standalone and as scripts."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from bus.codecs import encode
from bus.fields import Field, FieldType
from bus.message import Message
from bus.programs.definition import Program, ProgramError, Template
from portal.programs.formats.files import WRITERS, read_program_file
from portal.programs.formats.rows import rows_in_file, select_rows
from tests.support.installation import unique
from tests.support.servers import MosquittoServer, NatsServer, PostgresServer, RendezvousDaemon
from tests.support.waiting import wait_for

PRICER = {"when": "qty > 0", "reply": True, "fields": {"id": "id", "total": "qty * 2.5"}}


def console(installation, name, state):
    seen = {}
    try:
        wait_for(
            lambda: seen.update(installation.poll(f"/programs/{name}/console")) or seen.get("state") == state
        )
    except AssertionError:
        raise AssertionError(f"waited for {state}, and last saw {seen}") from None
    return seen


def start(installation, state="running", **program):
    installation.apply(programs=[program := {"name": unique("p")} | program])
    return console(installation, program["name"], state)


@pytest.mark.parametrize("kind", ["local", "nats", "mqtt", "rendezvous"])
def test_publisher_asks_a_simulator_and_checks_its_replies(installation, started, tmp_path, kind):
    server = {"nats": NatsServer, "mqtt": MosquittoServer, "rendezvous": RendezvousDaemon}.get(kind)
    server = server and started(server(tmp_path))
    address = (
        {}
        if not server
        else {"daemon": f"tcp:127.0.0.1:{server.port}"}
        if kind == "rendezvous"
        else {"url": f"{kind}://127.0.0.1:{server.port}"}
    )
    bus = installation.add_bus(kind, **address)
    slow = {"when": "qty = 0", "reply": True, "delay": "1h"}
    pricer = start(installation, kind="simulator", bus=bus, subject="ask", responses=[PRICER, slow])
    seen = start(
        installation,
        "failed",
        kind="publisher",
        bus=bus,
        record=True,
        timeout="2s",
        rows=[{"qty": qty, "total": total} for qty, total in ((0, 0), (2, "5.0"), (4, "11.0"))],
        messages=[{"subject": "ask", "reply": "inbox", "text": '{"id": ${counter}, "qty": ${qty}}'}],
        expected=[{"text": '{"id": ${counter}, "total": ${total}}'}],
    )
    assert [seen["counters"][key] for key in ("sent", "answered", "timed_out", "mismatched", "errors")] == [
        3,
        2,
        1,
        1,
        2,
    ]
    assert seen["problem"] == "The reply to message 1, row 3 differs: total is 10.0, expected 11.0"
    assert 0 < seen["latency_ms"]["p50"] <= seen["latency_ms"]["max"]
    assert installation.get(f"/recordings/{seen['recording']}")["messages"] == 2
    installation.api.post(f"/programs/{pricer['name']}/stop")
    wait_for(lambda: console(installation, pricer["name"], "stopped")["counters"]["dropped"] == 1)


def test_subscriber_filters_forwards_and_stops(installation):
    bus = installation.add_bus()
    forward = {"forward": True, "subject": "out.${counter}"}
    listening = {"kind": "subscriber", "bus": bus, "subject": "in.*"}
    counted = start(installation, **listening, text="skip", invert=True, stop_count=2, responses=[forward])
    until = start(installation, **listening, stop_when="$subject = 'in.c'")
    installation.publish(bus, Message("in.a", b"skip me"), *[Message(f"in.{each}") for each in "bcd"])
    seen = console(installation, counted["name"], "finished")
    assert [each["subject"] for each in seen["messages"]] == ["out.2", "out.1", "in.c", "in.b"]
    assert console(installation, until["name"], "finished")["counters"]["received"] == 3
    assert start(installation, "finished", **listening, stop_after="10ms")["counters"]["received"] == 0


def test_routes_guard_saves_and_starts(installation, tmp_path):
    bus, name, base = installation.add_bus(), unique("p"), tmp_path / "rows.db"
    with closing(sqlite3.connect(base)) as database, database:
        database.execute("CREATE TABLE t AS SELECT 'x' AS sym")
    installation.apply(
        databases=[{"name": name, "url": f"sqlite:///{base}"}],
        variables=[{"name": name, "values": {"to": "a"}}],
    )
    program = {"name": name, "kind": "publisher", "bus": bus, "database": name, "select": "SELECT * FROM t"}
    program["messages"] = [{"subject": "${to}.${sym}"}]
    with installation.client("operator") as operator:
        assert operator.put(f"/programs/{name}", json={"program": program, "version": ""}).status_code == 200
        assert (
            operator.put(f"/programs/{name}", json={"program": program, "version": "old"}).status_code == 409
        )
        elsewhere = program | {"bus": "", "transport": {"kind": "nats", "url": "nats://127.0.0.1:1"}}
        assert operator.put(f"/programs/{name}", json={"program": elsewhere}).status_code == 403
        assert "${to} is not known" in operator.post(f"/programs/{name}/start", json={}).text
        assert operator.post(f"/programs/{name}/start", json={"variable_set": name}).status_code == 200
    console(installation, name, "finished")
    installation.wait_for_bus(bus, received=1)
    assert installation.get(f"/buses/{bus}/messages")["items"][0]["subject"] == "a.x"
    assert str(base) not in installation.api.get("/configuration").text

    installation.publish(bus, Message("q", b'{"id": 77}', reply="r"), Message("r", b'{"id": 77, "px": 1.5}'))
    request = installation.get(f"/buses/{bus}/messages", subject="q")["items"][0]["id"]
    proposal = installation.get(f"/buses/{bus}/messages/{request}/simulator")
    proposal["sample"]["text"] = '{"id": 78}'
    preview = installation.api.post("/program-preview", json=proposal).json()
    assert (preview["sent_to"], json.loads(preview["result"]["text"])) == (["r"], {"id": 78, "px": 1.5})


def test_program_its_file_and_its_script_send_the_same(installation, nats_server, tmp_path):
    bus = installation.add_bus("nats", url=nats_server.url, subjects=["s.*"])
    message = {"subject": "s.${who}", "text": '{"id": "${uuid}", "px": ${random(1, 9.50)}, "n": ${counter}}'}
    name = start(
        installation,
        "finished",
        kind="publisher",
        bus=bus,
        seed=7,
        iterations=3,
        rate=500,
        variables={"who": "a"},
        messages=[message],
    )["name"]
    for format in ("py", "xml"):
        (tmp_path / f"p.{format}").write_bytes(
            installation.api.get(f"/programs/{name}/file", params={"format": format}).content
        )
    assert (
        subprocess.run([sys.executable, tmp_path / "p.py"], capture_output=True, text=True).stdout
        == "Sent 3.\n"
    )
    installation.run("run", tmp_path / "p.xml", "--var", "who=b")
    installation.wait_for_bus(bus, received=9)
    sent = installation.get_all(f"/buses/{bus}/messages")[::-1]
    assert [each["subject"] for each in sent] == ["s.a"] * 6 + ["s.b"] * 3
    assert [each["preview"] for each in sent] == [each["preview"] for each in sent[:3]] * 3

    (tmp_path / "ask.yaml").write_text(
        "{name: a, kind: publisher, timeout: 10ms, require_replies: yes, messages: [{subject: s, reply: inbox}]}"
    )
    failed = installation.run("run", tmp_path / "ask.yaml", "--url", nats_server.url, check=False)
    assert (failed.returncode, failed.stdout) == (1, "Sent 1, timed out 1, errors 1.\n")


@pytest.mark.parametrize("format", ["yaml", "xml"])
def test_file_keeps_the_whole_program(format):
    payloads = [
        encode([Field("a", FieldType.I8, 1)], "rendezvous"),
        b" spaced\r\n",
        b"two\nlines",
        b"\xff",
        b"no",
    ]
    program = Program(
        name="007",
        kind="publisher",
        messages=[
            Template.of(Message("a", each, reply="inbox", headers=(("k", "v: w"),))) for each in payloads
        ],
        rows=[{"Sym": "0123", "note": ""}],
        variables={"a": "<&>"},
        rules={"ignore": ["time"]},
        rate=2.5,
        wait_for_replies=False,
    )
    assert read_program_file(WRITERS[format](program).encode(), f"p.{format}") == program


def test_rows_come_from_a_spreadsheet_and_from_databases_that_stay_unchanged(tmp_path, started):
    assert rows_in_file("\ufeffOrders\r\n\r\nsym;qty\r\nA;1\r\n".encode(), "a.csv") == [
        {"sym": "A", "qty": "1"}
    ]
    server, path = started(PostgresServer(tmp_path)), tmp_path / "a.db"
    for url, database in (
        (server.url, psycopg.connect(server.url)),
        (f"sqlite:///{path}", sqlite3.connect(path)),
    ):
        with closing(database):
            database.execute("CREATE TABLE t AS SELECT 1 AS n, CAST(NULL AS TEXT) AS s")
            database.commit()
        for harmful in (
            "DELETE FROM t",
            "SELECT 1; COMMIT; DELETE FROM t",
            "WITH d AS (DELETE FROM t RETURNING n) SELECT * FROM d",
        ):
            with pytest.raises(ProgramError, match="Give one SELECT"):
                select_rows(url, harmful)
        assert select_rows(url, "SELECT * FROM t") == [{"n": "1", "s": ""}]


@pytest.mark.parametrize("extension", ["yaml", "xml"])
def test_control_subjects_are_kept_in_a_file(extension):
    program = Program(name="p", kind="publisher", control_subjects=["$KV.a.>"], messages=[{"subject": "a"}])
    assert read_program_file(WRITERS[extension](program).encode(), f"p.{extension}") == program


def test_subscriber_has_a_retained_message_once_in_a_run(installation, started, tmp_path):
    url = started(MosquittoServer(tmp_path)).url
    bus = installation.add_bus("mqtt", url=url)
    installation.publish(bus, Message("door", b"open", headers=(("mqtt:retain", "true"),)))
    name = start(installation, kind="subscriber", bus=bus, subject="#")["name"]

    def wait_for_log(listenings):
        def listened():
            log = console(installation, name, "running")["log"]
            return sum(line["text"].startswith("Listening") for line in log) == listenings

        wait_for(listened)

    def received(last):
        installation.publish(bus, Message(last))

        def subjects():
            return [each["subject"] for each in console(installation, name, "running")["messages"]]

        return wait_for(lambda: last in (found := subjects()) and found)

    assert received("first") == ["first", "door"]
    installation.add_bus(
        "mqtt", name=bus, url=url, qos="1"
    )  # which restarts the program, and its run goes on
    wait_for_log(2)
    assert received("second") == ["second", "first", "door"]
    installation.api.post(f"/programs/{name}/stop", json={}).raise_for_status()
    installation.api.post(f"/programs/{name}/start", json={}).raise_for_status()
    wait_for_log(1)
    assert received("third") == ["third", "door"]
