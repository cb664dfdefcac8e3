"""Rows of several streams: their order where they come from one bus, and where a live query begins in them."""

from contextlib import aclosing
from itertools import pairwise
from random import Random

import pytest

from bus.log import Log
from bus.log.messages import message_batches, messages_of, row_times
from bus.message import Message
from bus.times import SECOND_US, format_time, now_us, to_datetime
from cep.columns import Rows
from portal.core.db.connections import in_thread, shared_redis
from portal.streams.log.keys import stream_log
from portal.streams.log.writer import StreamWriter
from portal.streams.queries.live import LiveQuery
from portal.streams.schemas import LiveParams
from portal.streams.topology import Topology
from tests.cep.ccl.driver import play
from tests.support.configuration import ADMIN, planned

pytestmark = pytest.mark.usefixtures("empty_redis")


async def test_a_reply_counts_exactly_if_the_bus_had_it_after_its_request():
    for seed in range(20):
        random, log = Random(seed), Log(shared_redis(), f"bus{seed}")
        asks, answers = random.sample("AB", 2)
        sent = random.sample([(stream, str(key)) for key in range(12) for stream in "AB"], 24)
        cuts, time_us = [0, *sorted(random.sample(range(1, 24), 6)), 24], 1000
        for start, end in pairwise(cuts):
            # Reads share a time, the clock may step back, and a bridge may be later than a stream's clock.
            time_us += random.choice([0, 0, 1, -3, 50])
            promised_us = time_us + random.choice([-500, 200])
            assert await log.promise(promised_us, start + 1)
            batch = [Message(stream, key.encode(), time_us) for stream, key in sent[start:end]]
            await log.append(list(message_batches(batch)), writer="bridge", first_number=start + 1)
            assert not await log.promise(10**9, start + 1)
            assert row_times(await log.entry_at(start + 1), batch)[0] >= max(promised_us, time_us)
        times = [each async for entry in log.forward(1, 25) for each in row_times(entry, messages_of(entry))]
        assert times == sorted(set(times))
        events = [(time, stream, key, 0.0) for time, (stream, key) in zip(times, sent, strict=True)]
        early = [
            key
            for stream, key in sent
            if stream == asks and sent.index((answers, key)) < sent.index((asks, key))
        ]
        for sources in (f"{asks} q, {answers} r", f"{answers} r, {asks} q"):
            query = f"SELECT q.k FROM {sources} MATCHING [1 SECOND: q, !r] ON q.k = r.k"
            assert [key for _, key in play(query, events, 2 * SECOND_US, unit=1)] == early, seed


@pytest.mark.django_db(transaction=True, serialized_rollback=True)
@pytest.mark.parametrize("is_trimmed", [False, True])
async def test_a_live_query_begins_a_busy_and_a_quiet_stream_at_one_time(is_trimmed):
    shape = "columns: {at: timestamp, id: long}, time_column: at, lateness_ms: 0"
    await in_thread(planned, f"streams: [{{name: Asked, {shape}}}, {{name: Answered, {shape}}}]")
    topology = await in_thread(Topology)
    asked, answered = (StreamWriter(topology.streams[name]) for name in ("Asked", "Answered"))
    if is_trimmed:
        answered.log.budget_bytes = 4000
    for second in range(1, 41):
        at = to_datetime(second * SECOND_US)
        await asked.write(Rows([now_us()], [(at, second)]))
        await answered.write(Rows([now_us()] * 10, [(at, -1)] * 9 + [(at, None if second == 38 else second)]))
    first = (await stream_log(topology.streams["Answered"]).extent()).first
    assert (first > 1) is is_trimmed

    ccl = "SELECT q.id FROM Asked q, Answered r MATCHING [1 SECOND: q, !r] ON q.id = r.id"
    live = LiveQuery(ADMIN, LiveParams(ccl=ccl, history=2000 if is_trimmed else 100), topology)
    async with aclosing(live.frames()) as frames:
        frame = await anext(each async for each in frames if each.rows)
    assert [row.cells for row in frame.rows] == [["38"]]
    assert frame.since == format_time((first // 10 + 1 if is_trimmed else 30) * SECOND_US + 1)
