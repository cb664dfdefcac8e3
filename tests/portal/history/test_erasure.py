"""Erasing a range from the files, the log and the subjects' last messages."""

import pytest

from bus.log import Entry, Gap, Tail
from bus.log.messages import message_batches, messages_of, parts_of, row_times
from bus.log.rewrite import LogRewrite
from bus.log.wire import wire_log
from bus.message import Message
from bus.times import SECOND_US, format_time, now_us
from portal.accounts.models import AuditEntry
from portal.accounts.roles import Principal, Role
from portal.buses.bridge.statistics import StatisticsWriter, load_last_message, load_snapshot
from portal.core.db.connections import in_thread, shared_redis
from portal.core.errors import ForbiddenError, ParameterError
from portal.history.erasure import services
from portal.history.erasure.eraser import Eraser
from portal.history.erasure.schemas import EraseRange
from portal.history.models import Recording
from portal.history.segments import store_messages
from portal.history.upkeep.purges import delete_dropped_files
from portal.history.upkeep.usage import usages
from portal.traffic.access import open_bus
from portal.traffic.coverage import coverage_of
from tests.support.areas.histories import NOON_US, contents, context_of, numbered
from tests.support.configuration import ADMIN

pytestmark = pytest.mark.usefixtures("kept", "scans_in_threads")


def between(first, last, subject=""):
    since, until = (format_time(NOON_US + each * SECOND_US) for each in (first, last))
    return EraseRange(since=since, until=until, subject=subject)


def mixed(first, end):
    """The odd ones are secret."""
    return [
        Message(f"secret.{n % 4}" if n % 2 else "open", b"%d" % n, NOON_US + n * SECOND_US)
        for n in range(first, end)
    ]


async def erase(kept, request):
    async with kept.running("erasure"):
        return (await services.infos_of(kept.bus, [await services.erase(ADMIN, "b", request)]))[0]


async def gaps(pattern=""):
    coverage = await coverage_of(await open_bus(ADMIN, "b"), pattern, NOON_US, NOON_US + 20 * SECOND_US)
    return [(each.kind, each.is_partial) for each in coverage.gaps if each.kind in ("erased", "left_out")]


async def test_exactly_the_range_goes_from_files_log_and_last_messages(kept, tmp_path):
    statistics = StatisticsWriter("b", kept.bus.syntax, kept.log, (await context_of("bridge:b")).fence)
    await kept.archive(mixed(0, 6))
    await kept.archive(mixed(6, 12))
    await kept.trim()
    await kept.append(mixed(12, 15))
    # The last of secret.3 is in the snapshot, and the bridge still holds that of secret.1.
    statistics.add(mixed(0, 12), 13, 1)
    await statistics.store()
    statistics.add(mixed(12, 15), 16, 1)
    copy = await in_thread(Recording.objects.create, name="monday", bus=kept.bus)
    await in_thread(store_messages, copy, mixed(4, 8))
    caught_up, behind = await Tail.from_end(kept.log), Tail(kept.log, (await kept.log.extent()).position(13))

    request = between(3, 13, "secret.*")
    [preview] = await services.infos_of(kept.bus, [await services.preview(ADMIN, "b", request)])
    assert (preview.state, preview.messages, await kept.read()) == ("preview", 6, list(range(15)))
    assert [(each.name, each.messages) for each in preview.copies] == [("monday", 2)]
    async with kept.running("rolling", "hurry") as archiver:
        done = await erase(kept, request)
        await kept.append(mixed(15, 16))
    await statistics.store()

    left = [0, 1, 2, "An", 4, 6, 8, 10, 12, 14, 15]
    assert (done.state, done.messages, await kept.read(), archiver.progress.report.dropped) == (
        "done",
        6,
        left,
        0,
    )
    assert contents([each async for each in kept.log.forward(1, 99)]) == left[-6:]
    assert contents(await caught_up.read(None)) == [15]
    assert [each if isinstance(each, Gap) else each.first for each in await behind.read(None)] == [
        13,
        Gap(1),
        15,
        16,
    ]
    last = [await load_last_message(shared_redis(), "b", name) for name in ("secret.1", "secret.3", "open")]
    assert [each and each[1].payload for each in last] == [None, None, b"14"]
    assert (await load_snapshot(shared_redis(), "b")).tallies["secret.1"].messages == 4
    assert [await gaps(each) for each in ("", "secret.1", "open")] == [
        [("erased", True)],
        [("erased", False)],
        [],
    ]
    audited = await in_thread(AuditEntry.objects.get, action="erase")
    assert (audited.target, audited.detail.split(" from ")[0]) == ("bus b", "6 messages on secret.*")

    # As after a kill before its end was stored.
    await kept.archive()
    erasure = await in_thread(services.Erasure.objects.select_related("bus").get)
    await Eraser(erasure, await context_of("erasure:b")).run()
    await kept.trim()
    await in_thread(delete_dropped_files, now_us() + 60 * SECOND_US)
    usage = (await in_thread(usages, [kept.bus], now_us()))["b"]
    assert (await kept.read(), usage.since_us, usage.figures.messages) == (left, NOON_US, 10)
    assert usage.figures.bytes == sum(each.stat().st_size for each in tmp_path.glob("files/history/*/*/*"))


async def test_without_history_the_log_alone_is_rewritten(kept):
    await kept.change(history=False)
    for first in (0, 3):
        await kept.append(numbered(first, first + 3))
    assert (await erase(kept, between(0, 99))).messages == 6
    await kept.append(numbered(6, 7))
    assert [(each.first, *contents([each])) async for each in kept.log.forward(1, 99)] == [(2, "An"), (7, 6)]
    assert not await shared_redis().keys("busboard:draft:*")


async def test_a_log_is_rewritten_while_it_grows_and_is_trimmed(kept):
    log, same_time = kept.log, [Message("n", b"%d" % n, NOON_US) for n in range(12)]
    for first in (0, 3, 6):
        await kept.append(same_time[first : first + 3])
    entries = [each async for each in log.forward(1, 10)]
    rewrite = LogRewrite(log, (await context_of("erasure:b")).fence)
    await rewrite.replace({entries[1].id: parts_of(entries[1], [range(4, 5), range(6, 7)])})
    log.budget_bytes = (await log.extent()).size_bytes - 1
    await log.append([])
    await kept.append(same_time[9:])
    await rewrite.finish()

    after: list[Entry] = [each async for each in log.forward(1, 99)]
    assert contents(after) == [3, *range(5, 12)]
    assert [time - NOON_US for each in after[:3] for time in row_times(each, messages_of(each))] == [
        3,
        5,
        6,
        7,
        8,
    ]
    sizes = await shared_redis().xrange(log.index_key)
    assert (await log.extent()).size_bytes == sum(int(fields[b"b"]) for _, fields in sizes)
    assert await shared_redis().ttl(log.entries_key) == await shared_redis().ttl(log.index_key) == -1


async def test_a_subject_that_is_left_out_is_a_gap_once_the_log_has_lost_it(kept):
    await kept.change(history_exclude=["secret.>"])
    await kept.archive(mixed(0, 6))
    assert await gaps() == []
    await kept.archive(mixed(6, 12))
    await kept.trim()
    assert [await gaps(each) for each in ("", "secret.1", "open")] == [
        [("left_out", True)],
        [("left_out", False)],
        [],
    ]


async def test_bad_requests_are_refused():
    with pytest.raises(ForbiddenError):
        await services.erase(Principal("olga", Role.OPERATOR), "b", between(0, 1))
    for request, part in [
        (between(1, 0), "until"),
        (between(0, 1, "a.>.b"), "subject"),
        (EraseRange(since=" "), "since"),
        (EraseRange(since="2999-01-01T00:00:00Z"), "since"),
    ]:
        with pytest.raises(ParameterError) as refusal:
            await services.erase(ADMIN, "b", request)
        assert refusal.value.part == part


async def test_a_local_buss_own_log_is_erased_too(kept):
    wire = wire_log(shared_redis(), "b")
    for second in (5, 9):
        sent = message_batches([Message("secret.1", b"%d" % second), Message("open", b"%d" % (second + 1))])
        await wire.append([each._replace(watermark_us=NOON_US + second * SECOND_US) for each in sent])
    await kept.archive(mixed(0, 8))
    await erase(kept, between(6, 8, "secret.*"))
    assert contents([each async for each in wire.forward(1, 99)]) == [6, 9, 10]
