"""The bridge's snapshots and the web process's tree, against a plain count."""

from collections import Counter
from random import Random

import pytest

from bus.log import Fence, FencedError, Log
from bus.log.messages import message_batches
from bus.log.spill.keys import MEMORY_KEY
from bus.message import Message
from bus.subjects import DOTTED
from portal.buses.bridge import statistics
from portal.buses.bridge.statistics import StatisticsWriter, load_last_message
from portal.traffic.subjects import index as subject_index
from portal.traffic.subjects.index import SubjectIndex
from portal.traffic.subjects.rates import HISTORY_SECONDS
from portal.traffic.subjects.tree import SubjectTree


@pytest.fixture
async def log(redis):
    await redis.hset("lease", "epoch", 1)
    return Log(redis, "bus", budget_bytes=20_000)


async def new_writer(log):
    writer = StatisticsWriter("bus", DOTTED, log, Fence("lease", 1))
    await writer.recover()
    return writer


async def write(log, writer, messages):
    batches = list(message_batches(messages))
    writer.add(messages, (await log.append(batches)).sequence, sum(len(batch.data) for batch in batches))
    if writer.is_due:
        await writer.store()


async def counts(index):
    await index.refresh()
    return {name: leaf.count for name, leaf in index.tree.leaves.items()}


@pytest.mark.parametrize("seed", range(3))
async def test_counts_are_exact_through_crashes_and_trimming(log, seed):
    random, expected = Random(seed), Counter()
    writer, follower = await new_writer(log), SubjectIndex("bus", DOTTED, log)
    for _ in range(120):
        subjects = random.choices(
            ["a", "a.b", "a.c.d", "e.1", "_INBOX.1", "_INBOX.2"], k=random.randint(1, 30)
        )
        expected.update(map(DOTTED.fold, subjects))
        await write(log, writer, [Message(subject, b"x" * 40) for subject in subjects])
        if random.random() < 0.1:
            # A crash, at times after a snapshot's chunks and before its position.
            end = await log.redis.hget(statistics.statistics_keys("bus")[1], "end")
            if random.random() < 0.5:
                await writer.store()
                await log.redis.hset(statistics.statistics_keys("bus")[1], "end", end)
            writer = await new_writer(log)
        if random.random() < 0.1:
            assert await counts(follower) == await counts(SubjectIndex("bus", DOTTED, log)) == expected
    assert await counts(follower) == expected
    assert follower.tree.branches["a.>"].count == expected["a.b"] + expected["a.c.d"]
    assert (await log.extent()).first > 1


async def test_messages_that_are_logged_during_a_snapshot_count_once(log, monkeypatch):
    writer = await new_writer(log)
    await write(log, writer, [Message("a")])
    store = writer._store

    async def store_after_another(keys, arguments):
        writer.add([Message("a")], (await log.append(list(message_batches([Message("a")])))).sequence, 1)
        await store(keys, arguments)

    await write(log, writer, [Message("b")])
    monkeypatch.setattr(writer, "_store", store_after_another)
    await writer.store()
    assert await counts(SubjectIndex("bus", DOTTED, log)) == {"a": 3, "b": 1}


async def test_longest_idle_subjects_give_way(log, monkeypatch):
    monkeypatch.setattr(statistics, "MAX_SUBJECTS", 2)
    writer = await new_writer(log)
    await write(log, writer, [Message(subject) for subject in "abac"])
    index = SubjectIndex("bus", DOTTED, log)
    assert (await counts(index), index.tree.evicted) == ({"a": 2, "c": 1}, 1)


async def test_index_far_behind_passing_subjects_starts_from_the_snapshot(log, monkeypatch):
    for module in (statistics, subject_index):
        monkeypatch.setattr(module, "MAX_SUBJECTS", 4)
    monkeypatch.setattr(subject_index, "_HISTORY_MESSAGES", 10)
    writer, index = await new_writer(log), SubjectIndex("bus", DOTTED, log)
    await write(log, writer, [Message("first")])
    await index.refresh()
    before = index.tree
    for start in range(0, 100, 10):
        await write(log, writer, [Message(f"s.{n}") for n in range(start, start + 10)])
    await writer.store()
    assert await counts(index) == {f"s.{n}": 1 for n in range(96, 100)}
    assert (before.evicted, index.tree.evicted) == (7, 97)


async def test_last_messages_keep_to_their_budget(log, monkeypatch):
    monkeypatch.setattr(statistics, "LAST_MESSAGES_BYTES", 100)
    await write(log, await new_writer(log), [Message("large", b"x" * 200), Message("small", b"x")])
    assert await load_last_message(log.redis, "bus", "large") is None
    assert await load_last_message(log.redis, "bus", "small") == (2, Message("small", b"x"))


async def test_last_messages_stop_growing_when_the_memory_budget_has_no_room(log):
    writer, payload = await new_writer(log), bytes(1_500_000)
    for growth, subject in ((2_000_000, "first"), (0, "second"), (0, "first")):
        await log.redis.hset(MEMORY_KEY, "growth", growth)
        await write(log, writer, [Message(subject, payload)])
        await writer.store()
    assert await load_last_message(log.redis, "bus", "second") is None
    assert await load_last_message(log.redis, "bus", "first") == (3, Message("first", payload))


async def test_deposed_bridge_stores_nothing(log):
    writer = await new_writer(log)
    await log.redis.hset("lease", "epoch", 2)
    with pytest.raises(FencedError):
        await write(log, writer, [Message("a")])


def test_branch_goes_with_its_last_subject():
    tree = SubjectTree(DOTTED, max_subjects=1)
    tree.add(["a.b.c"] * 3, range(1, 4), [0] * 3, 0)
    tree.add(["x.y"], [4], [0], 0)
    assert (list(tree.branches), tree.root.count, tree.root.subjects, tree.evicted) == (["x.>"], 1, 1, 1)


@pytest.mark.parametrize(
    ("now", "latest"),
    [(102, [0, 5, 0]), (103, [5, 0, 7]), (105, [7, 0, 0]), (102 + HISTORY_SECONDS, [0, 0, 0])],
)
def test_history_holds_whole_seconds(now, latest):
    tree = SubjectTree(DOTTED, max_subjects=9)
    tree.add(["a"] * 5, range(5), [0] * 5, 100)
    tree.add(["a"] * 7, range(5, 12), [0] * 7, 102)
    history = tree.history.of(tree.root.slot, now)
    assert (len(history), history[-3:]) == (HISTORY_SECONDS, latest)
