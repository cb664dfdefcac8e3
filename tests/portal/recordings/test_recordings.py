"""Recording, keeping and replaying, through the routes."""

import io

import pytest
from msgspec.structs import replace

from bus.files import read_file
from bus.files.lines import write_line
from bus.message import Message
from bus.rewriting import Rewriting
from bus.subjects import SubjectError
from bus.times import SECOND_US, parse_time
from bus.transports import KINDS
from tests.support.installation import unique
from tests.support.streams import json_message
from tests.support.waiting import wait_for


def post(installation, path, **body):
    response = installation.api.post(path, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def in_state(installation, recording, state):
    return wait_for(
        lambda: (seen := installation.poll(f"/recordings/{recording['id']}")).get("state") == state and seen
    )


def record(installation, bus, **settings):
    return in_state(
        installation, post(installation, "/recordings", name=unique("r"), bus=bus, **settings), "recording"
    )


def downloaded(installation, recording, extension="jsonl"):
    response = installation.api.get(f"/recordings/{recording['id']}/file", params={"format": extension})
    assert response.status_code == 200, response.text
    return list(read_file(io.BytesIO(response.content), f"a.{extension}"))


def upload(installation, content, name=None):
    params = {"name": name or unique("up"), "file_name": "a.jsonl"}
    return installation.api.post("/recordings/file", params=params, content=content)


def replayed(installation, replay, state):
    def find():
        return next(
            (
                each
                for each in installation.get("/replays")["items"]
                if (each["id"], each["state"]) == (replay["id"], state)
            ),
            None,
        )

    return wait_for(find)


def numbered(start, end):
    return [json_message(f"n.{'odd' if n % 2 else 'even'}", n=n) for n in range(start, end)]


def payloads(messages):
    return [each.payload for each in messages]


def test_recording_ends_at_its_count_or_its_stop_and_is_browsed(installation):
    bus = installation.add_bus()
    counted = record(installation, bus, subject="n.odd", where="n > 2", max_count=3)
    stopped = record(installation, bus)
    installation.publish(bus, *numbered(0, 20))
    assert in_state(installation, counted, "ended")["note"] == "It reached its count."
    assert payloads(downloaded(installation, counted)) == payloads(numbered(0, 20)[3:8:2])
    with installation.client("operator") as other:
        assert other.post(f"/recordings/{stopped['id']}/stop").status_code == 403
    post(installation, f"/recordings/{stopped['id']}/stop")
    assert in_state(installation, stopped, "ended")["messages"] == 20
    found = installation.get(f"/buses/{bus}/messages", recording=stopped["id"], where="n >= 18")["items"]
    assert [each["subject"] for each in found] == ["n.odd", "n.even"]
    taken = installation.api.post("/recordings", json={"name": stopped["name"], "bus": bus})
    assert "choose another name" in taken.text
    assert installation.api.delete(f"/recordings/{stopped['id']}").status_code == 204
    assert installation.api.get(f"/recordings/{stopped['id']}").status_code == 404


def test_selection_survives_export_and_import_and_a_damaged_file_leaves_nothing(installation):
    bus = installation.add_bus()
    installation.publish(bus, *[replace(each, headers=(("k", "v"),)) for each in numbered(0, 10)])
    kept = post(installation, "/recordings/selection", name=unique("k"), bus=bus, where="n >= 7")
    three = downloaded(installation, kept)
    assert payloads(three) == payloads(numbered(7, 10))
    lines = b"\n".join(map(write_line, three))
    assert downloaded(installation, upload(installation, lines).json(), "xml") == three
    damaged = upload(installation, lines + b"\n{oops", "damaged")
    assert (damaged.status_code, "line 4" in damaged.text) == (422, True)
    assert "damaged" not in [each["name"] for each in installation.get_all("/recordings")]


def test_replay_keeps_order_rewrites_pauses_and_stops(installation):
    bus, noon_us = installation.add_bus(), parse_time("2026-03-08T12:00Z")
    hours = [0, 0, 1, 2]
    timed = [
        Message(f"in.a.{n}", b"x", time_us=noon_us + hour * 3600 * SECOND_US) for n, hour in enumerate(hours)
    ]
    source = upload(installation, b"\n".join(map(write_line, timed))).json()["id"]
    slow = post(
        installation, "/replays", recording=source, bus=bus, rewrites=[{"pattern": "in.*.>", "to": "out.>"}]
    )
    installation.wait_for_bus(bus, received=2)
    for wish in ("paused", "running", "stopped"):
        installation.api.patch(f"/replays/{slow['id']}", json={"state": wish})
        seen = replayed(installation, slow, wish)
    assert (seen["sent"], seen["total"]) == (2, 4)
    assert (
        replayed(
            installation, post(installation, "/replays", recording=source, bus=bus, speed=36_000), "finished"
        )["sent"]
        == 4
    )
    installation.wait_for_bus(bus, received=6)
    subjects = [each["subject"] for each in installation.get_all(f"/buses/{bus}/messages")]
    assert subjects[::-1] == ["out.0", "out.1", *(each.subject for each in timed)]


def test_rewriting_crosses_syntaxes():
    dotted, slashed = KINDS["nats"].syntax, KINDS["mqtt"].syntax
    rewrite = Rewriting([("a.*.>", "x/+/y/#")], dotted, slashed)
    assert [rewrite("a.b.c.d"), rewrite("b.c")] == ["x/b/y/c/d", "b.c"]
    with pytest.raises(SubjectError, match="does not fill"):
        Rewriting([("a.b", "x.*")], dotted, dotted)


def test_recording_outlives_its_worker_and_rolling_outreaches_the_log(start_installation):
    own = start_installation(BUSBOARD_LOG_BYTES="1MiB")
    bus = own.add_bus(rolling_age="1h")
    assert "rolling_age: 1h" in own.api.get("/configuration").text
    recording = record(own, bus, subject="n.>")
    own.publish(bus, *numbered(0, 100))
    own.worker_holding("recording", recording["name"]).kill()
    own.publish(bus, *numbered(100, 200))
    wait_for(lambda: own.poll(f"/recordings/{recording['id']}").get("messages", 0) >= 200)
    assert payloads(downloaded(own, recording)) == payloads(numbered(0, 200))

    first = own.get(f"/buses/{bus}/messages", where="n = 0")["items"]
    for count in range(1, 21):
        own.publish(bus, Message("filler", bytes(140_000)))
        wait_for(lambda count=count: own.component("rolling", bus).get("processed", 0) >= count)
    assert own.get(f"/buses/{bus}/messages", where="n = 0")["items"] == first
    assert own.api.get(f"/buses/{bus}/messages/{first[0]['id']}/raw").content == numbered(0, 1)[0].payload
    assert own.get(f"/buses/{bus}")["rolling_since"]
