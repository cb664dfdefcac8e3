import pytest

from bus.log.messages import message_batches
from bus.message import Message
from bus.transports.backlog import TOO_SLOW, Backlog

LONG = "x" * 100_000


@pytest.mark.parametrize(
    "message",
    [Message(LONG), Message("a", reply=LONG), Message("a", headers=(("h", LONG),))],
    ids=["subject", "reply", "header"],
)
async def test_size_is_more_than_the_payload(message, monkeypatch):
    monkeypatch.setattr("bus.transports.backlog.BACKLOG_BYTES", 250_000)
    backlog = Backlog()
    backlog.extend([message] * 9)
    delivery = await backlog.take()
    assert (len(delivery.messages), delivery.dropped) == (3, {TOO_SLOW: 6})
    assert [batch.size for batch in message_batches([message] * 9)] == [3, 3, 3]


async def test_flood_of_notices_is_cut_short_and_counted():
    backlog = Backlog()
    for number in range(1020):
        backlog.notice(str(number))
    assert (await backlog.take()).notices[19:] == ["19", "Further notices left out: 1,000."]


async def test_tokens_are_given_as_they_stood_at_the_servers_answer():
    backlog, first, second = Backlog(), Message("a", b"1"), Message("a", b"2")
    for message in (first, second):
        backlog.tokens.append(message)
        backlog.add(message)
        if message is first:
            backlog.note_answer()
    delivery = await backlog.take_at_once()
    assert (delivery.messages, delivery.tokens, delivery.late) == ([first, second], [first], [second])
    assert (await backlog.take_at_once()).tokens == [second]
