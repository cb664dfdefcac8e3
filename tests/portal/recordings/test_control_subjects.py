"""No way of sending in bulk purges a JetStream stream, or stores its jobs twice."""

import base64

import pytest

from bus.files.lines import write_line
from bus.message import Message
from tests.portal.programs.test_programs import start
from tests.portal.recordings.test_recordings import replayed, upload
from tests.support.areas.recordings import post
from tests.support.brokers.jetstream import JetStreamServer
from tests.support.waiting import wait_for

PURGE, ACK = "$JS.API.STREAM.PURGE.S", "$JS.ACK.S.worker.1.1.1.1700000000.0"
RECORDED = [
    Message("s.job", b"1"),
    Message("s.job", b"1", reply=ACK),
    Message(ACK, b"+ACK"),
    Message(PURGE, reply="_INBOX.a.1"),
    Message("_INBOX.a.1", b"{}"),
    Message("s.last", b"2", reply=PURGE),
]
LINES = b"\n".join(map(write_line, RECORDED))


@pytest.fixture
def server(tmp_path, started):
    server = started(JetStreamServer(tmp_path))
    server.add_stream("S")
    server.store_numbered("s.old", 100)
    return server


@pytest.fixture
def bus(installation, server):
    return installation.add_bus("nats", url=server.url, subjects=["s.>"])


def wait_for_stream(server, messages, last_sequence):
    def state():
        found = server.ask("STREAM.INFO.S")["state"]
        return found["messages"], found["last_seq"]

    wait_for(lambda: state() == (messages, last_sequence))


def test_replay(installation, server, bus):
    request = {"recording": upload(installation, LINES).json()["id"], "bus": bus, "speed": 0}
    seen = replayed(installation, post(installation, "/replays", **request), "finished")
    assert (seen["sent"], seen["left_out"], seen["skipped"]) == (2, 4, 0)
    assert seen["note"].startswith("Left out 4:")
    wait_for_stream(server, 102, 102)

    into = post(installation, "/replays", **request, rewrites=[{"pattern": "s.job", "to": PURGE}])
    assert replayed(installation, into, "finished")["left_out"] == 5
    wait_for_stream(server, 103, 103)

    refusal = installation.api.post("/replays", json=request | {"control_subjects": [">"]})
    assert (refusal.is_client_error, "names no control subject" in refusal.text) == (True, True)
    named = post(installation, "/replays", **request, control_subjects=["$JS.API.STREAM.PURGE.*"])
    assert replayed(installation, named, "finished")["left_out"] == 3
    wait_for(lambda: server.ask("STREAM.INFO.S")["state"]["first_seq"] > 103)


def test_send_from_a_file(installation, server, bus):
    told = installation.run("send", "--bus", bus, "--file", "-", input=LINES.decode()).stderr
    assert told.startswith("Sent 2 messages.\nLeft out 4:")
    assert "--control-subject" in told
    wait_for_stream(server, 102, 102)
    purge = write_line(Message(PURGE)).decode()
    installation.run("send", "--bus", bus, "--file", "-", "--control-subject", PURGE, input=purge)
    wait_for_stream(server, 0, 102)


def test_posted_lines(installation, server, bus):
    path = f"/buses/{bus}/messages"
    answer = installation.api.post(path, content=LINES).json()
    assert (answer["sent"], answer["left_out"]) == (2, 4)
    wait_for_stream(server, 102, 102)
    purge = write_line(Message(PURGE))
    named = installation.api.post(path, content=b"\n".join([purge] * 2), params={"control_subjects": PURGE})
    assert (named.json()["sent"], installation.api.post(path, content=purge).json()["sent"]) == (2, 1)
    wait_for_stream(server, 0, 102)


def test_publisher(installation, server, bus):
    messages = [{"subject": each.subject, "reply": each.reply or ""} for each in RECORDED]
    seen = start(
        installation, "finished", kind="publisher", bus=bus, messages=messages, wait_for_replies=False
    )
    assert (seen["counters"]["sent"], seen["counters"]["left_out"]) == (2, 4)
    wait_for_stream(server, 102, 102)
    named = {"messages": [{"subject": PURGE}], "control_subjects": [PURGE]}
    start(installation, "finished", kind="publisher", bus=bus, **named)
    wait_for_stream(server, 0, 102)


def test_editor_sends_a_delivery_without_the_way_to_acknowledge_it(installation, bus):
    draft = {"subject": "s.job", "payload": base64.b64encode(b"1").decode(), "reply": ACK}
    assert "without the reply subject" in post(installation, "/editor/send", bus=bus, message=draft)["note"]
    (row,) = wait_for(lambda: installation.get(f"/buses/{bus}/messages")["items"])
    assert row["reply"] is None
