import json

from bus.message import Message
from portal.sockets.window import MAX_UNACKNOWLEDGED_BYTES
from tests.support.servers import NatsServer
from tests.support.sockets import open_socket


def numbered(numbers, pad=b""):
    return [Message("a", b'{"n":%d,"pad":"%s"}' % (n, pad)) for n in numbers]


def filled_in(installation, bus, frames, **filters):
    """Every match's number, oldest first: those shown, and those fetched through the gaps."""
    found = []
    for frame in frames:
        assert len(frame["items"]) + frame["skipped"] == frame["matched"]
        skipped = (
            installation.get_all(f"/buses/{bus}/messages", **filters, **frame["gap"]) if frame["gap"] else []
        )
        assert len(skipped) == frame["skipped"]
        found += [int(item["cells"][0]) for item in reversed(frame["items"] + skipped)]
    return found


def test_shown_and_skipped_make_up_exactly_what_matched(installation, bus):
    filters = {"where": "n MOD 3 = 0", "columns": ["n"]}
    with open_socket(installation) as page:
        page.subscribe("messages", bus=bus, **filters)
        assert page.data()["matched"] == 0
        installation.publish(bus, *numbered(range(12_000)))
        frames = page.feed_frames(4000)
    assert any(frame["skipped"] for frame in frames)
    assert filled_in(installation, bus, frames, **filters) == list(range(0, 12_000, 3))


def test_view_resumes_from_its_position(installation, bus):
    installation.publish(bus, *numbered(range(5)))
    with open_socket(installation) as page:
        page.subscribe("messages", bus=bus)
        position = page.data()["position"]
    installation.publish(bus, *numbered(range(5, 900)))
    with open_socket(installation) as page:
        page.subscribe("messages", bus=bus, columns=["n"], resume=position)
        installation.publish(bus, *numbered(range(900, 910)))
        frames = page.feed_frames(905)
    assert filled_in(installation, bus, frames, columns="n") == list(range(5, 910))
    assert len(installation.get(f"/buses/{bus}/messages", cursor=position)["items"]) == 5


def test_client_that_does_not_acknowledge_is_sent_no_more_and_holds_up_nobody(installation, bus):
    with open_socket(installation) as stalled, open_socket(installation) as reader:
        for _ in range(10):
            stalled.subscribe("messages", bus=bus)
        reader.subscribe("messages", bus=bus)
        frames = [stalled.frame(acknowledge=False) for _ in range(10)]
        reader.data()
        for start in range(0, 5000, 500):
            installation.publish(bus, *numbered(range(start, start + 500), b"x" * 200))
            reader.feed_frames(500)
        size = 0
        while size < MAX_UNACKNOWLEDGED_BYTES:
            frames.append(stalled.frame(acknowledge=False))
            size += len(json.dumps(frames[-1], separators=(",", ":"), ensure_ascii=False).encode())
        stalled.acknowledge(frames[-1])
        while sum(frame["data"]["matched"] for frame in frames) < 50_000:
            frames.append(stalled.frame())
    # Ten rounds for ten subscriptions would have been a hundred frames and more.
    assert len(frames) < 60
    assert sum(frame["data"]["matched"] for frame in frames) == 50_000


def test_tree_shows_what_is_open(installation, bus):
    subjects = ["a", "a.b", "a.b", "a.c.d", "_INBOX.1", "_INBOX.2", *(f"wide.{n}" for n in range(300))]
    installation.publish(bus, *map(Message, subjects))
    with open_socket(installation) as page:
        page.subscribe("subjects", bus=bus, expanded={"a.>": 200, "wide.>": 1})
        tree = page.data(until=lambda frame: sum(frame["total"]["sparkline"]) == len(subjects))
    assert [
        (row.get("pattern"), row["depth"], row.get("count", row.get("more"))) for row in tree["rows"]
    ] == [
        ("_INBOX.>", 0, 2),
        ("a", 0, 1),
        ("a.>", 0, 3),
        ("a.b", 1, 2),
        ("a.c.>", 1, 1),
        ("wide.>", 0, 300),
        ("wide.0", 1, 1),
        (None, 1, 299),
    ]
    with open_socket(installation) as page:
        page.subscribe("subjects", bus=bus, search="E.29")
        assert len(page.data()["rows"]) == 11


def test_mistake_ends_one_subscription_only(installation, bus):
    with open_socket(installation) as page:
        for topic, params in [("messages", {"bus": bus, "where": "n >"}), ("messages", {}), ("weather", {})]:
            page.subscribe(topic, **params)
            frame = page.frame()
            assert (frame["type"], frame["retry"]) == ("error", False)
        page.subscribe("buses")
        assert bus in [item["name"] for item in page.data()["items"]]


def test_denied_subscription_shows_in_the_state(installation, tmp_path, started):
    rules = 'authorization {users: [{user: u, password: p, permissions: {subscribe: {allow: ["a"]}}}]}'
    url = started(NatsServer(tmp_path, rules)).url
    bus = installation.add_bus("nats", "degraded", url=url, user="u", password="p", subjects=["a", "b"])
    assert "denied the subscription to 'b'" in installation.get(f"/buses/{bus}")["last_error"]
    installation.add_bus("nats", "disabled", name=bus, url=url, user="u", enabled=False)
