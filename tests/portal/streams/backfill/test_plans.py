"""What a change says about the past, what it refuses, and that the past is read only once."""

import pytest
from msgspec.structs import replace

from bus.log import Log
from bus.masks import MASK
from bus.times import format_time, now_us, parse_time
from portal.accounts.models import AuditEntry
from portal.accounts.restrictions import MaskRule, Restriction
from portal.accounts.roles import Principal, Role
from portal.configuration.audit.revert import revert
from portal.configuration.items import ConfigurationError
from portal.configuration.specs import SettingsError
from portal.core.db.connections import in_thread, shared_redis
from portal.metrics.models import Schema
from portal.metrics.overview import schema_infos
from portal.metrics.queries.nodes import find_nodes
from portal.metrics.schemas import NodeParams
from portal.streams.log.keys import stream_log
from portal.streams.models import Adapter, Backfill, Stream
from portal.streams.overview import dataflow
from portal.streams.rows import append_rows, list_rows
from portal.streams.schemas import MakeStream, RowParams
from portal.streams.services import ADAPTERS, make_stream
from tests.support.areas.backfills import ADAPTER, MINUTE_US, SCHEMA, STREAM, ago, logged, message
from tests.support.areas.cubes import plan_of
from tests.support.configuration import ADMIN

DRY = {"dry_run": True}


async def keys(name="A"):
    return [k for _, _, k, *_ in await logged(name)]


async def has_keys(worker, count):
    async def has_them():
        return len(await keys()) >= count

    await worker.until(has_them)
    return await keys()


async def test_the_past_is_read_once(kept, worker):
    for minutes in (90, 30, 20):
        await kept.append([message("a", ago(minutes), k=f"{minutes}m")])
    adapter = ADAPTER | {"since": "1h"}
    # An age counts from the first start.
    assert (await worker.apply(streams=[STREAM], adapters=[adapter | {"enabled": False}])).effects == []
    plan = await in_thread(plan_of, adapters=[adapter])
    # What comes later takes only live rows, although the backfill has yet to begin.
    await worker.apply(queries=[{"name": "later", "ccl": "INSERT INTO Later SELECT k FROM A"}])
    assert plan.effects[0].text.endswith("Z; the past sends no notice, and nothing to a bus")
    await worker.caught_up()
    info = (await dataflow(ADMIN)).streams[0].backfill
    assert (parse_time(info.since), info.is_done, info.gaps) == (
        (parse_time(info.until) // MINUTE_US - 60) * MINUTE_US,
        True,
        [],
    )

    assert (await worker.apply(adapters=[adapter])).results == {"adapter a": "unchanged"}
    plan = await worker.apply(adapters=[adapter | {"since": "2h", "time_zone": "UTC"}])
    assert [each.text[:39] for each in plan.effects] == ["since counts only at its first start, s"]
    await kept.append([message("a", now_us(), k="live")])
    assert await has_keys(worker, 3) == ["30m", "20m", "live"]
    assert await worker.until(lambda: keys("Later")) == ["live"]

    # Nor does the revert of its deletion read it again.
    await worker.kill(*worker.running)
    await in_thread(ADAPTERS.delete_named, ADMIN, "a")
    await in_thread(lambda: revert(ADMIN, AuditEntry.objects.filter(action="delete").get().pk))
    assert await in_thread(lambda: (Adapter.objects.get().since, Backfill.objects.count())) == ("", 0)


async def test_a_backfill_that_redis_has_lost_is_given_up_and_says_so(kept, worker):
    await kept.append([message("a", ago(30), k="past")])
    await worker.apply(
        streams=[STREAM], adapters=[ADAPTER | {"since": "1h"}], metrics=[{"schema": SCHEMA, "from": "A"}]
    )
    await worker.kill("cube:M")
    await worker.until(lambda: in_thread(lambda: not Backfill.objects.filter(has_begun=False).exists()))
    await worker.kill(*worker.running)
    await shared_redis().unlink(*await shared_redis().keys("busboard:log:stream:*"))
    await worker.follow()
    await worker.caught_up()
    await kept.append([message("a", now_us(), k="live")])
    assert (await has_keys(worker, 1))[-1] == "live"
    rows = await in_thread(list, Schema.objects.filter(name="M").select_related("stream"))
    (info,) = await schema_infos(ADMIN, rows)
    assert info.backfill.gaps[-1].text == "It is not whole: Redis has lost its rows."

    async def has_counted():
        return "live" in [
            each.key["k"]
            for each in (await find_nodes(ADMIN, NodeParams(hierarchy="M/C/H", level="k"))).items
        ]

    await worker.until(has_counted)


async def test_what_cannot_be_reached_is_said(kept, worker):
    first_us = ago(30) // MINUTE_US * MINUTE_US + MINUTE_US // 2
    await kept.append([message("a", first_us, k="first"), message("a", first_us + MINUTE_US, k="second")])
    request = MakeStream(bus="b", subject="a", stream="A", columns=[{"name": "k", "type": "string"}])
    await in_thread(make_stream, ADMIN, request)
    await worker.follow()
    await worker.caught_up()
    assert await keys() == ["first", "second"]
    plan = await worker.apply(metrics=[{"schema": SCHEMA, "from": "A", "since": "45m"}])
    begins = f"the bus's history begins only at {format_time(first_us)[:19]}Z (a on bus b)"
    assert [each.text for each in plan.effects[1:]] == [f"lacks a part of that past: {begins}"]
    await worker.caught_up()
    nodes = (await find_nodes(ADMIN, NodeParams(hierarchy="M/C/H", level="minutes"))).items
    assert {each.key["k"]: each.partial for each in nodes} == {
        "first": {"Hits": format_time(first_us)},
        "second": {},
    }

    await worker.apply(streams=[STREAM | {"name": "Posted"}])
    table = {"name": "T", "columns": STREAM["columns"], "key": ["k"], "from": "Posted", "since": "1h"}
    assert len((await worker.apply(DRY, tables=[table])).effects) == 1
    posted = await in_thread(Stream.objects.get, name="Posted")
    for key in "ab":
        await append_rows(ADMIN, posted, [(key, 1.0)])
    await Log(shared_redis(), stream_log(posted).name, budget_bytes=1).append([])
    plan = await worker.apply(DRY, tables=[table])
    assert plan.effects[1].text.startswith(
        "lacks a part of that past: stream Posted no longer holds its rows"
    )


async def test_old_rows_never_take_the_present_time(kept, worker):
    await kept.append([message("a", ago(30), k="past", x=1)])
    join = "INSERT INTO Pairs SELECT B.k FROM Full KEEP 1 HOUR, B KEEP 1 HOUR WHERE Full.k = B.k"
    streams = [STREAM | {"name": name} for name in ("A", "B", "Full")]
    await worker.apply(streams=streams, queries=[{"name": "join", "ccl": join}])
    await append_rows(ADMIN, await in_thread(Stream.objects.get, name="Full"), [("posted", 1.0)])
    for settings, problem in [
        (
            {"stream": "Full"},
            "stream Full has had 1 row, and older ones cannot be put before them; use a new",
        ),
        ({"stream": "B"}, "query join joins B with Full, and has passed that time; delete the query"),
        ({"since": "2999-01-01T00:00:00Z"}, "is still to come"),
        ({"since": "24"}, "or give an age such as 24h"),
        ({"certified": True}, "a certified adapter reads no history"),
        ({"direction": "output"}, "this has no effect while direction is output"),
    ]:
        with pytest.raises((ConfigurationError, SettingsError), match=problem):
            await worker.apply(adapters=[ADAPTER | {"since": "1h"} | settings])
    with pytest.raises(ConfigurationError, match="it reads no stream"):
        await worker.apply(metrics=[{"schema": SCHEMA, "since": "1h"}])

    # Its totals have the past, though its earlier results have no place.
    count = {"name": "count", "ccl": "INSERT INTO Full SELECT 'n' AS k, COUNT(*) AS x FROM A"}
    plan = await worker.apply(adapters=[ADAPTER | {"since": "1h"}], queries=[count])
    assert (
        plan.effects[-1].text
        == "its results from before now are left out of Full, whose time has passed them"
    )
    await worker.caught_up()
    await kept.append([message("a", now_us(), k="live", x=1)])

    async def has_result():
        return len(await logged("Full")) > 1

    await worker.until(has_result)
    assert [row[1:] for row in await logged("Full")] == [(False, "posted", 1.0), (False, "n", 2.0)]
    assert worker.report("query:count").last_error.startswith("left out 1 backfilled row")


async def test_adapter_that_is_behind_the_log_goes_on_from_the_disk(kept, worker):
    await worker.apply(streams=[STREAM], adapters=[ADAPTER])
    await kept.append([message("a", now_us(), k="0")])
    await has_keys(worker, 1)
    await worker.kill("adapter:a")
    for n in range(1, 6):
        await kept.archive([message("a", now_us(), k=str(n)), message("other", now_us())])
    await kept.trim()
    await worker.follow()
    assert (await has_keys(worker, 6), worker.report("adapter:a").dropped) == (list("012345"), 0)

    await worker.kill("adapter:a")
    for n in "67":
        await kept.append([message("a", now_us(), k=n)])
    await kept.trim()
    await worker.follow()
    assert (await has_keys(worker, 7), worker.report("adapter:a").dropped) == (list("0123457"), 1)


async def test_masks_follow_a_request_into_the_backfilled_rows_of_its_reply(kept, worker):
    request = replace(message("cards.get", ago(30)), reply="a")
    await kept.archive([request, message("a", ago(29), k="4111")])
    await kept.archive([message("other", ago(1))])
    await kept.trim()
    await worker.apply(streams=[STREAM], adapters=[ADAPTER | {"since": "1h"}])
    await worker.caught_up()
    stream = await in_thread(Stream.objects.get, name="A")
    restriction = Restriction(streams=("A",), masks=(MaskRule(("k",), subject="cards.get"),))
    page = await list_rows(Principal("masked", Role.VIEWER, restriction), stream, RowParams())
    assert (await keys(), [each["k"] for each in page["items"]]) == (["4111"], [MASK])
