from bus.log import Log
from bus.log.messages import message_batches
from bus.message import Message
from cep.filters import FilterSpec
from portal.buses.models import Bus
from portal.traffic.access import BusReader
from portal.traffic.live import feeds
from tests.support.waiting import eventually


async def test_viewers_with_one_filter_share_a_feed(redis):
    reader = BusReader(Bus(pk=1, kind="local"), Log(redis, "bus"))
    async with (
        feeds.shared_feed(reader, FilterSpec(subject="a")) as first,
        feeds.shared_feed(reader, FilterSpec(subject="a")) as second,
        feeds.shared_feed(reader, FilterSpec()) as other,
    ):
        await reader.log.append(list(message_batches([Message("a"), Message("b")])))
        await eventually(lambda: (first.matched, other.matched) == (1, 2))
        assert first is second
    await eventually(first.task.done)


async def test_filter_that_cannot_keep_up_says_how_much_it_left_unchecked(redis, monkeypatch):
    monkeypatch.setattr(feeds, "_UNFILTERED_BYTES", 100)
    reader = BusReader(Bus(pk=1, kind="local"), Log(redis, "bus"))
    async with feeds.shared_feed(reader, FilterSpec()) as feed:
        await reader.log.append(
            [batch for _ in range(6) for batch in message_batches([Message("a", b"x" * 200)])]
        )
        await eventually(lambda: feed.position.sequence == 7)
        unchecked = sum(int(mark.mark.text.split()[0]) for mark in feed.marks)
        assert 0 < unchecked == 6 - feed.matched
