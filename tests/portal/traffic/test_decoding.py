"""Protobuf, Sparkplug and gzip through the routes, the socket and `listen`."""

import base64
import gzip
import json
import subprocess

from bus.limits import MAX_DECODED_BYTES, MAX_MESSAGE_BYTES
from bus.message import Message
from tests.support.protobuf import SHOP, order
from tests.support.sockets import open_socket
from tests.support.sparkplug import INT16, metric
from tests.support.waiting import wait_for


def bind(installation, bus, type_name="shop.Order"):
    schema = {"name": bus, "bus": bus, "descriptor_set": base64.b64encode(SHOP).decode()}
    installation.apply(protobuf=[schema | {"bindings": [{"subject": "orders.>", "type": type_name}]}])


def test_binding_decodes_what_is_already_in_the_log(installation, bus):
    payloads = [b'{"qty":9}', order("id: 1 qty: 5"), gzip.compress(order("id: 1 side: SELL"))]
    installation.publish(bus, *(Message("orders.new", payload) for payload in payloads))
    bind(installation, bus)
    messages = f"/buses/{bus}/messages"
    listed = installation.get(messages, columns=["side", "qty"])
    assert [(item["format"], item["cells"]) for item in listed["items"]] == [
        ("gzip+protobuf", ["SELL", "0"]),
        ("protobuf", ["BUY", "5"]),
        ("json", [None, "9"]),
    ]
    zipped, _, misfit = (f"{messages}/{item['id']}" for item in listed["items"])
    detail = installation.get(zipped)
    assert (detail["fields"][2]["id"], detail["fields"][2]["value"], detail["problem"]) == (3, "SELL", None)
    assert {"gzip+protobuf", "gzip+bytes", "bytes"} < set(detail["formats"])
    assert installation.get(zipped, format="bytes")["text"].startswith("1F 8B")
    assert "shown as json, since it is not a shop.Order" in installation.get(misfit)["problem"]
    changes = installation.get(f"{zipped}/difference")["changes"]
    assert [(each["path"], each["after"]) for each in changes] == [("qty", "0"), ("side", "SELL")]
    assert installation.api.get(f"{zipped}/text").text.startswith("shop.Order {")
    assert installation.get(f"{zipped}/line") == installation.get(f"/buses/{bus}/export", where="qty = 0")
    assert installation.get(f"{zipped}/line")["fields"]["side"] == "SELL"
    assert "side" in [word["label"] for word in installation.get(f"/buses/{bus}/completions")["items"]]


def test_bridge_gives_sparkplug_aliases_the_names_of_their_birth(installation, bus):
    bind(installation, bus)
    data = Message("spBv1.0.plant.NDATA.press", metric(2**32 - 18, alias=1))
    for name in ("old", "new"):
        installation.publish(bus, Message("spBv1.0.plant.NBIRTH.press", metric(0, name, 1, INT16)), data)
    messages = f"/buses/{bus}/messages"
    (row,) = installation.get(messages, where="metrics.old < 0", columns=["metrics.old"])["items"]
    assert (row["format"], row["cells"], row["preview"]) == ("sparkplug", ["-18"], "{metrics={old=-18}}")
    assert installation.get(f"{messages}/{row['id']}")["fields"][1]["path"] == "metrics.old"
    assert installation.get(f"/buses/{bus}/export", where="metrics.new < 0")["fields"]["metrics"] == {
        "new": -18
    }


def test_open_feed_and_listen_follow_a_changed_binding(installation, bus):
    bind(installation, bus)
    arguments = ["listen", "--bus", bus, "orders.>", "--where", "order_id = 7", "--count", 1, "--json"]
    listener = installation.spawn(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with listener, open_socket(installation) as page:
        try:
            assert b"Listening" in listener.stderr.readline()
            page.subscribe("messages", bus=bus, where="order_id = 7", columns=["order_id"])
            page.data()
            bind(installation, bus, "shop.Fill")
            # Not through the routes, since a request would itself bring the decoder up to date.
            wait_for(
                lambda: (
                    installation.run("send", "--bus", bus, "orders.new", "\x08\x07") and listener.poll() == 0
                )
            )
        finally:
            listener.kill()
        assert json.loads(listener.stdout.read())["fields"] == {"order_id": 7}
        row = page.data(until=lambda frame: frame["items"])["items"][0]
    assert (row["preview"], row["cells"]) == ("{order_id=7}", ["7"])


def test_large_gzip_is_shown_on_request_and_a_bomb_is_refused(installation, bus):
    sizes = (MAX_DECODED_BYTES + 1, MAX_MESSAGE_BYTES + 1)
    installation.publish(bus, *(Message("a", gzip.compress(b"x" * size, 1)) for size in sizes))
    messages = f"/buses/{bus}/messages"
    assert installation.get(messages, text="x")["not_decoded"] == 2
    bomb, large = (f"{messages}/{item['id']}" for item in installation.get(messages)["items"])
    assert "BUSBOARD_MAX_MESSAGE_BYTES" in installation.get(bomb)["problem"]
    assert "BUSBOARD_MAX_DECODED_BYTES" in installation.get(large)["problem"]
    assert "BUSBOARD_MAX_DECODED_BYTES" in installation.get(f"{bomb}/difference")["reason"]
    assert len(installation.api.get(f"{large}/text").content) == sizes[0]
    assert installation.api.get(f"{bomb}/text").status_code == 422
