from contextlib import asynccontextmanager

import pytest

from bus.message import Message
from bus.transports import retained
from bus.transports.listener import connected
from bus.transports.mqtt import MQTT
from bus.transports.mqtt.copies import Arrivals, Retention
from bus.transports.mqtt.publications import STORED_COPY, Flags
from bus.transports.retained import RetainedValues
from tests.support.brokers.transports import receive
from tests.support.servers import MosquittoServer


def retain(topic, payload, *headers):
    return Message(topic, payload, headers=(("mqtt:retain", "true"), *headers))


class Rig:
    def __init__(self, url, version):
        self._options = {"url": url, "version": version, "qos": "1"}
        self.listener = MQTT.open(self._options)

    async def publish(self, *messages):
        async with connected(MQTT.open(self._options)) as transport:
            await transport.publish(messages)

    @asynccontextmanager
    async def connection(self):
        async with connected(self.listener):
            await self.listener.subscribe(["#"])
            yield

    async def news(self):
        """Each payload, and whether it is labelled as a stored copy."""
        await self.publish(Message("end"))
        messages = []
        while not messages or messages[-1].subject != "end":
            messages += await receive(self.listener, 1)
        return [(each.payload, STORED_COPY in each.headers) for each in messages[:-1]]

    async def news_on_connecting(self):
        async with self.connection():
            return await self.news()


@pytest.fixture(params=["5", "3.1.1"])
def rig(request, tmp_path, started):
    return Rig(started(MosquittoServer(tmp_path, "allow_anonymous true")).url, request.param)


async def test_stored_copies_come_once_however_often_it_connects(rig):
    await rig.publish(*(retain(f"door/{number}", b"open") for number in range(100)))
    assert [await rig.news_on_connecting() for _ in range(3)] == [[(b"open", True)] * 100, [], []]


async def test_live_publication_is_no_stored_copy_and_shows_even_if_it_changes_nothing(rig):
    await rig.publish(retain("door", b"open"))
    await rig.news_on_connecting()
    async with rig.connection():
        await rig.publish(retain("door", b"open"), retain("door", b"open"), retain("lamp", b"on"))
        assert await rig.news() == [(b"open", False), (b"open", False), (b"on", False)]
    assert await rig.news_on_connecting() == []


@pytest.mark.parametrize("live", [b"shut", b""])
async def test_value_that_changed_back_during_an_outage_is_news(rig, live):
    await rig.publish(retain("door", b"open"))
    async with rig.connection():
        await rig.publish(retain("door", live))
        assert await rig.news() == [(b"open", True), (live, False)]
    await rig.publish(retain("door", b"open"))
    assert await rig.news_on_connecting() == [(b"open", True)]


async def test_change_of_subscriptions_brings_only_the_new_topics(rig):
    await rig.publish(retain("a/1", b"1"), retain("b/1", b"2"))
    async with connected(rig.listener):
        await rig.listener.subscribe(["a/+", "end"])
        assert await rig.news() == [(b"1", True)]
        await rig.listener.subscribe(["#"])
        assert await rig.news() == [(b"2", True)]


async def test_copy_that_was_never_handed_over_comes_again(rig):
    await rig.publish(retain("door", b"open"))
    async with rig.connection():
        await rig.listener.publish([Message("sync")])
    assert await rig.news_on_connecting() == [(b"open", True)]


@pytest.mark.parametrize("rig", ["5"], indirect=True)
async def test_on_version_5_what_is_not_retained_leaves_the_value_alone_and_properties_count(rig):
    await rig.publish(retain("door", b"open", ("mqtt:message-expiry", "500")))
    async with rig.connection():
        await rig.publish(Message("door", b"knock"))
        assert await rig.news() == [(b"open", True), (b"knock", False)]
    await rig.publish(retain("door", b"open", ("mqtt:message-expiry", "400")))
    assert await rig.news_on_connecting() == []
    await rig.publish(retain("door", b"open", ("by", "sue")))
    assert await rig.news_on_connecting() == [(b"open", True)]


@pytest.mark.parametrize(
    ("identified", "expected"),
    [
        pytest.param([False, True], [Retention.STORED, Retention.RETAINED], id="copy-then-live"),
        pytest.param([False, False], [Retention.STORED, Retention.RETAINED], id="live-between-subscriptions"),
        pytest.param([True, True], [Retention.MAYBE_STORED, Retention.RETAINED], id="copy-sent-late"),
    ],
)
def test_only_the_first_on_a_topic_can_be_a_copy(identified, expected):
    arrivals = Arrivals()
    arrivals.expect("door", 1)
    message = Message("door", b"open", 2)
    assert [arrivals.retention(message, Flags(True, (1,) * each)) for each in identified] == expected
    assert arrivals.retention(Message("lamp", b"on", 3), Flags(True, (1,))) is Retention.RETAINED


def test_flood_of_guesses_pushes_out_only_guesses(monkeypatch):
    monkeypatch.setitem(retained._BUDGET_BYTES, b"g", 1000)
    values, successor = RetainedValues(), RetainedValues()
    values.remember("door", b"1")
    for number in range(100):
        values.remember(f"once/{number}", b"2", is_guess=True)
    successor.load(values.take_changes())
    for each in (values, successor):
        held = [each.holds("door", b"1"), each.holds("once/0", b"2"), each.holds("once/99", b"2")]
        assert held == [True, False, True]
