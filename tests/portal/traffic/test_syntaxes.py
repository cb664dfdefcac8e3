"""MQTT's and Redis's own syntax in patterns, the tree and the routes."""

import json
from itertools import product

import pytest
import redis
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt import publish
from paho.mqtt.client import topic_matches_sub

from bus.message import Message
from bus.subjects import SubjectError
from bus.transports.mqtt.topics import MQTT_SYNTAX, without_overlaps
from bus.transports.redis.channels import REDIS_SYNTAX
from cep.filters import FilterSpec, MessageFilter
from portal.traffic.subjects.tree import SubjectTree
from tests.support.servers import MosquittoServer

seeded = settings(derandomize=True, deadline=None, max_examples=100)


def paths(levels, depth):
    return [
        path for n in range(1, depth + 1) for each in product(levels, repeat=n) if (path := "/".join(each))
    ]


TOPICS = paths(["a", "b", "", "$s"], 4)
FILTERS = ["#", *(path + end for path in paths(["a", "", "$s", "+"], 3) for end in ("", "/#")), "/#"]


def test_mqtt_filters_match_as_paho_matches_them():
    for pattern in FILTERS:
        matches = MQTT_SYNTAX.matcher([pattern])
        assert list(filter(matches, TOPICS)) == [
            topic for topic in TOPICS if topic_matches_sub(pattern, topic)
        ]


@seeded
@given(st.lists(st.sampled_from(FILTERS), max_size=5))
def test_covering_filters_deliver_each_wanted_topic_once(patterns):
    covers = [MQTT_SYNTAX.matcher([cover]) for cover in without_overlaps(patterns)]
    for topic in filter(MQTT_SYNTAX.matcher(patterns), TOPICS):
        assert sum(matches(topic) for matches in covers) == 1


@pytest.mark.parametrize(
    ("syntax", "pattern"),
    [(MQTT_SYNTAX, "a/#/b"), (MQTT_SYNTAX, "a#"), (MQTT_SYNTAX, "a/b+"), (REDIS_SYNTAX, "a[b")],
)
def test_bad_pattern_is_refused(syntax, pattern):
    with pytest.raises(SubjectError, match="pattern"):
        syntax.check_pattern(pattern)


def test_many_stars_do_not_backtrack():
    assert not REDIS_SYNTAX.matcher(["*a" * 50 + "*b"])("a" * 10_000)


def nodes_under(node):
    yield node
    for child in node.children or ():
        yield from nodes_under(child)


@pytest.mark.parametrize(
    ("syntax", "pieces"),
    [
        (MQTT_SYNTAX, ["a", "/", "/", "$", " ", ">"]),
        (REDIS_SYNTAX, ["a", ":", ":", "*", "[", " ", r"\xff", "\\"]),
    ],
)
@seeded
@given(data=st.data())
def test_every_row_counts_what_selecting_it_lists(syntax, pieces, data):
    names = st.lists(st.sampled_from(pieces), min_size=1, max_size=4).map("".join)
    tree, messages = SubjectTree(syntax, 1000), []
    for batch in data.draw(st.lists(st.lists(names, min_size=1, max_size=8), max_size=4)):
        sequences = range(len(messages) + 1, len(messages) + 1 + len(batch))
        tree.add(batch, sequences, sequences, 100)
        messages += map(Message, batch)
    nodes = list(nodes_under(tree.root))
    assert len({node.pattern for node in nodes}) == len(nodes)
    for node in nodes:
        listed = MessageFilter(FilterSpec(subject=node.pattern), syntax).select(messages)
        assert node.count == sum(tree.history.of(node.slot, 101)) == len(listed)
        assert node.subjects == len({messages[index].subject for index in listed})
        assert node.sequence == max(listed, default=-1) + 1


def listed(installation, bus, route, **params):
    return [item["subject"] for item in installation.get_all(f"/buses/{bus}/{route}", **params)]


def test_mqtt_bus_from_broker_to_routes_and_back(installation, tmp_path, started):
    server = started(MosquittoServer(tmp_path))
    bus = installation.add_bus("mqtt", url=server.url, subjects=["#", "$own/#"], version=5, qos=0)
    topics = ["plant", "plant/line 1/v1.2", "/plant/", "$own/x"]
    publish.multiple([(topic, b"1", 1) for topic in topics], "127.0.0.1", server.port)
    installation.wait_for_bus(bus, received=4)
    assert listed(installation, bus, "subjects") == sorted(topics)
    assert listed(installation, bus, "subjects", match="plant/#") == topics[:2]
    assert listed(installation, bus, "messages", subject="#") == topics[2::-1]

    installation.run("send", "--bus", bus, "plant/", "x")
    installation.wait_for_bus(bus, received=5)
    assert listed(installation, bus, "messages", subject="plant/+") == ["plant/"]
    server.kill()
    assert server.url in json.dumps(installation.wait_for_bus(bus, state="disconnected"))


def test_redis_bus_from_server_to_routes_and_back(installation, redis_server):
    bus = installation.add_bus("redis", url=redis_server.url)
    with redis.Redis.from_url(redis_server.url) as client:
        for channel in (b"jobs:*", b"jobs:1", b"jobs:\xff"):
            client.publish(channel, b"1")
    installation.wait_for_bus(bus, received=3)
    assert listed(installation, bus, "subjects", match="jobs:*") == ["jobs:*", "jobs:1", r"jobs:\xff"]
    (starred,) = installation.get_all(f"/buses/{bus}/messages", subject=r"jobs:\*")
    assert installation.api.post(f"/buses/{bus}/messages/{starred['id']}/resend").status_code == 200
    installation.wait_for_bus(bus, received=4)
    assert listed(installation, bus, "messages", subject=r"jobs:\*") == ["jobs:*"] * 2

    refused = installation.api.post(f"/buses/{bus}/messages", json={"subject": "a", "text": "", "reply": "b"})
    assert "Redis cannot carry the reply subject" in refused.text
    redis_server.kill()
    assert redis_server.url in json.dumps(installation.wait_for_bus(bus, state="disconnected"))
