"""Changing the columns of streams and tables, in process, with their data in a real Redis."""

import json

import pytest

from bus.message import Message
from cep.adapters import InputMapping
from cep.columns import Rows
from portal.accounts.models import AuditEntry, User
from portal.accounts.restrictions import MaskRule, Restriction
from portal.accounts.roles import Principal, Role
from portal.alerts.models import Destination, Rule
from portal.alerts.origins import rule_holder
from portal.configuration import sections
from portal.configuration.amounts import from_redis
from portal.configuration.audit.revert import revert
from portal.configuration.items import ConfigurationError, Source
from portal.configuration.plans import LossError
from portal.core.db.connections import shared_redis
from portal.dashboards.models import Dashboard
from portal.lineage.access import exposure_of, masks_in
from portal.metrics.models import Schema
from portal.streams.adapters.output import output_mapping
from portal.streams.log.keys import stream_log
from portal.streams.log.writer import StreamWriter
from portal.streams.models import Adapter, Query, Stream
from portal.streams.origins import stream_holder
from portal.streams.rows import newest_rows
from portal.streams.services import STREAMS
from portal.tables.models import Table, all_tables
from portal.tables.replication.generations import stored_rows
from portal.tables.services import TABLES
from tests.support.configuration import ADMIN, apply, planned, shown_form
from tests.support.servers import RedisServer

pytestmark = pytest.mark.django_db

COLUMNS = {"id": "string", "a": "long", "b": "long"}
XML = """<schema name="M"><attribute name="id" datatype="STRING"/><attribute name="a" datatype="LONG"/>
<dimension name="id"/><measurement name="Sum"><metric-function ref="System.SUM">
<function-param name="PARAM1" attribute-ref="a"/></metric-function></measurement>
<cube name="C"><hierarchy name="H"><dimension ref="id"/><measurement ref="Sum"/></hierarchy></cube></schema>"""
OWN = {"action": "publish", "params": {"subject": "own.${a}"}}
USERS = {
    "tables": [{"name": "T", "columns": COLUMNS, "key": ["id"], "from": "S", "delete_when": "a < 0"}],
    "queries": [
        {"name": "all", "ccl": "INSERT INTO Copy SELECT * FROM S WHERE a > 0"},
        {
            "name": "sum",
            "ccl": "INSERT INTO Sums SELECT id, SUM(a) AS total FROM Copy KEEP 1 HOUR GROUP BY id",
        },
    ],
    "adapters": [
        {"name": "in", "direction": "input", "bus": "local", "subject": "in", "stream": "S"},
        {"name": "out", "direction": "output", "bus": "local", "subject_column": "id", "stream": "Copy"},
    ],
    "metrics": [{"from": "S", "schema": XML}],
    "destinations": [{"name": "d", "action": "publish", "params": {"subject": "alerts.${key.id}"}}],
    "rules": [
        {"name": "r", "stream": "S", "key": ["id"], "set": "a > 5", "actions": [{"destination": "d"}, OWN]}
    ],
    "dashboards": [{"name": "D", "panels": [{"kind": "table", "table": "T", "sort": "a", "where": "a > b"}]}],
}


def streams(columns, **settings):
    return {"streams": [{"name": "S", "columns": columns, **settings}]}


RENAMED = streams({"key": "string", "v": "long", "b": "long"}, renamed={"key": "id", "v": "a"})
SWAPPED = streams(COLUMNS, renamed={"a": "b", "b": "a"})
CHAINED = streams({"id": "string", "b": "long", "c": "long"}, renamed={"b": "a", "c": "b"})
REUSED = streams({"id": "string", "v": "long", "b": "long", "a": "long"}, renamed={"v": "a"})


@pytest.fixture(scope="module")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(autouse=True)
def _redis(redis_server, settings, monkeypatch):
    # Working out what restarts would take half of these tests' time.
    monkeypatch.setattr("portal.configuration.changes.desired_components", list)
    settings.REDIS_URL = redis_server.url
    from_redis(lambda: shared_redis().flushall())


def define(document, **terms):
    return planned(json.dumps(document), **terms)


def append(*rows, name="S"):
    stream = Stream.objects.get(name=name)
    from_redis(lambda: StreamWriter(stream).write(Rows([1] * len(rows), list(rows))))


@pytest.fixture
def used():
    """No worker runs, so the table's row is still on its way."""
    define(streams(COLUMNS) | USERS)
    append(("k", 1, 2))
    append(("k", 1, 2), name="Copy")


def records(row, rows):
    return [dict(zip(dict(row.columns), each, strict=True)) for each in rows]


def rows(name="S"):
    stream = Stream.objects.get(name=name)
    return records(
        stream, from_redis(lambda: newest_rows(stream_log(stream), stream.stored_schema, 2**40, 99))[0].rows
    )


def table_rows():
    async def read():
        return [row async for _, some in stored_rows(table) for row in some]

    table = all_tables().get(name="T")
    return records(table, from_redis(read))


def through_adapters(payload):
    """The row that a message becomes, and the message that this becomes again."""
    source, sink = Adapter.objects.get(name="in"), Adapter.objects.get(name="out")
    converted = InputMapping(source.stream.schema, source.sources).convert(
        [Message("in", json.dumps(payload).encode())]
    )
    (message,), _ = output_mapping(sink).convert(converted, str)
    return records(source.stream, converted)[0], message.subject, json.loads(message.payload)


def losses(document):
    return [(each.target, each.amount) for each in define(document, dry_run=True).losses]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        pytest.param(RENAMED, {"key": "k", "v": 1, "b": 2}, id="plain"),
        pytest.param(SWAPPED, {"id": "k", "a": 2, "b": 1}, id="swap"),
        pytest.param(CHAINED, {"id": "k", "b": 1, "c": 2}, id="chain"),
        pytest.param(REUSED, {"id": "k", "v": 1, "b": 2, "a": None}, id="reuse"),
    ],
)
def test_rename_keeps_the_rows_and_what_is_on_the_bus_and_can_be_reverted(used, document, expected):
    before = sections.export(ADMIN)
    document = document | {"adapters": USERS["adapters"], "metrics": USERS["metrics"]}
    assert define(document).losses == []
    assert set(define(document).results.values()) == {"unchanged"}
    assert rows() == rows("Copy") == [expected]
    given = {name: value for name, value in expected.items() if value}
    assert table_rows() == [given]
    row, subject, sent = through_adapters(payload := {"id": "k", "a": 1, "b": 2})
    assert (row | given, subject, sent) == (row, "k", payload)
    assert given[Schema.objects.get(name="M").sources["a"]] == 1
    revert(ADMIN, AuditEntry.objects.first().pk)
    assert sections.export(ADMIN) == before
    assert rows() == rows("Copy") == table_rows() == [{"id": "k", "a": 1, "b": 2}]


def test_rename_carries_every_user_and_lists_it(used):
    plan = define(RENAMED)
    assert {each.target for each in plan.steps if each.is_carried} == {
        *("query all", "query sum", "stream Copy", "adapter in", "adapter out", "table T"),
        *("metric schema M", "rule r", "destination d", "dashboard D"),
    }
    assert list(map(str, plan.step.differences)) == ["name of a column: id → key", "name of a column: a → v"]
    assert "stream S: column a is now v, and keeps its values" in plan.lines()
    assert Query.objects.get(name="sum").ccl.endswith(
        "key AS id, SUM(v) AS total FROM Copy KEEP 1 HOUR GROUP BY key"
    )
    table, rule, (panel,) = (
        Table.objects.get(),
        Rule.objects.get(name="r").spec,
        Dashboard.objects.get().panels,
    )
    assert (table.key, table.delete_when, table.sources, table.generation) == (["key"], "v < 0", {}, 0)
    assert (rule.key, rule.set, panel["sort"], panel["where"]) == (["key"], "v > 5", "v", "v > b")
    assert {each.plain_params["subject"] for each in Destination.objects.all()} == {
        "alerts.${key.key}",
        "own.${v}",
    }
    assert set(apply(sections.export(ADMIN)).values()) == {"unchanged"}
    sections.apply(ADMIN, [Source("s.ccl", "CREATE STREAM S SCHEMA (key STRING, v LONG, b LONG, c LONG);")])
    assert rows() == [{"key": "k", "v": 1, "b": 2, "c": None}]


@pytest.mark.parametrize("document", [RENAMED, SWAPPED, CHAINED, REUSED])
def test_rename_applies_to_an_empty_installation_and_then_is_unchanged(document):
    define(document)
    assert define(document).results == {"stream S": "unchanged"}
    assert Stream.objects.get().column_ids == {}


def test_file_may_give_users_the_new_name_or_the_old(used):
    with pytest.raises(ConfigurationError, match=r"query 'all'.*no column .?a"):
        define(RENAMED | {"queries": USERS["queries"]})
    with_old = RENAMED | {"tables": USERS["tables"]}
    define(with_old)
    assert set(define(with_old).results.values()) == {"unchanged"}
    assert (table_rows(), Table.objects.get().delete_when) == ([{"id": "k", "a": 1, "b": 2}], "v < 0")
    with_new = streams({"key": "string", "w": "long", "b": "long"}, renamed={"w": "v"}) | {
        "queries": [{"name": "all", "ccl": "INSERT INTO Copy SELECT key, w AS x, b FROM S"}]
    }
    define(with_new)
    assert rows("Copy") == [{"key": "k", "x": 1, "b": 2}]


def test_table_that_renames_a_column_is_still_fed_and_its_stream_stays(used):
    table = USERS["tables"][0] | {"columns": {"code": "string", "n": "long", "b": "long"}}
    document = {"tables": [table | {"renamed": {"code": "id", "n": "a"}}]}
    assert define(document).results == {"table T": "changed", "dashboard D": "changed"}
    assert define(document).results == {"table T": "unchanged"}
    append(("l", 3, 4))
    assert table_rows() == [{"code": "k", "n": 1, "b": 2}, {"code": "l", "n": 3, "b": 4}]
    assert dict(Stream.objects.get(name="S").columns) == COLUMNS


def test_admin_renames_with_the_streams_own_settings_and_can_swap_back(client):
    client.force_login(User.objects.create(username="boss", role="admin"))
    define(streams({"a": "timestamp", "b": "timestamp"}, time_column="a", keep="KEEP LAST PER b"))
    address = f"/admin/streams/stream/{Stream.objects.get().pk}/change/"
    for expected in (("b", "KEEP LAST PER a", "a"), ("a", "KEEP LAST PER b", "b")):
        response = client.post(address, shown_form(client, address) | {"renamed": "a = b\nb = a"})
        stream = Stream.objects.get()
        assert (response.status_code, stream.time_column, stream.keep, stream.column_id("b")) == (
            302,
            *expected,
        )


@pytest.mark.parametrize(
    ("renamed", "message"),
    [
        ({"a": "v"}, "write the new name first"),
        ({"v": "aa"}, "v was aa, but there is no column aa"),
        ({"v": "a", "b": "a"}, "two new names"),
    ],
)
def test_bad_rename_says_what_to_write(renamed, message):
    define(streams(COLUMNS))
    with pytest.raises(ConfigurationError, match=message):
        define(streams({"id": "string", "v": "long", "b": "long"}, renamed=renamed))


@pytest.mark.parametrize("section", ["streams", "tables"])
def test_widening_goes_in_as_one_from_either_end(used, section):
    totals = {"name": "Totals", "columns": {"id": "string", "total": "long"}, "key": ["id"]}
    define(
        {"tables": [totals], "queries": [{"name": "keep", "ccl": "INSERT INTO Totals SELECT * FROM Sums"}]}
    )
    (thing,) = (streams(COLUMNS) | USERS)[section]
    define({section: [thing | {"columns": COLUMNS | {"a": "float"}}]})
    types = {each.name: dict(each.columns) for each in Stream.objects.all()}
    assert {types[name]["a"] for name in ("S", "Copy", "T")} == {types["Totals"]["total"]} == {"float"}
    assert 'name="a" datatype="DOUBLE"' in Schema.objects.get(name="M").xml
    assert repr(rows()) == repr([{"id": "k", "a": 1.0, "b": 2}])


def test_plan_counts_the_values_that_go_and_they_never_return():
    define(streams({"id": "string", "a": "float", "b": "long", "none": "long"}))
    append(("k", 1.0, 2, None), ("l", 1.5, None, None), ("m", None, 3, None))
    narrower = streams({"id": "string", "a": "long", "c": "long"})
    with pytest.raises(LossError) as refusal:
        define(narrower)
    assert list(map(str, refusal.value.plan.losses)) == [
        "stream S loses 1 value of column a that no long can hold",
        "stream S loses 2 values of column b (if c is its new name, say so with renamed: {c: b})",
    ]
    define(narrower, drop_data=True)
    define(streams({"id": "string", "a": "long", "b": "long"}))
    assert [(each["a"], each["b"]) for each in rows()] == [(None, None), (None, None), (1, None)]
    assert [each.amount for each in STREAMS.delete(ADMIN, [Stream.objects.get()]).losses] == [3]


def test_values_that_cannot_be_counted_are_still_asked_about(settings, tmp_path):
    define(streams(COLUMNS))
    settings.REDIS_URL = f"unix://{tmp_path}/redis.sock"
    assert losses(streams({"id": "string", "a": "float"})) == [("stream S", None)]


def test_losses_reach_the_table_and_a_new_key_counts_the_rows_that_merge_or_have_none(used):
    assert losses(streams({"id": "string", "a": "long"}))[:3] == [
        ("stream Copy", 1),
        ("stream S", 1),
        ("table T", 1),
    ]
    append(("l", 1, 3), ("m", None, 4), ("n", 2, 5))
    (table,) = USERS["tables"]
    assert losses({"tables": [table | {"key": ["a"]}]}) == [("table T", 1), ("table T", 1)]
    assert losses({"tables": [table | {"key": ["b"], "partitions": 3, "replicas": 1}]}) == []


def test_users_of_a_stream_and_of_a_table_are_listed(used):
    define({"queries": [{"name": "changes", "ccl": "INSERT INTO Changes SELECT id FROM TDelta"}]})
    users = {each.user for each in STREAMS.users([Stream.objects.get(name="S")])}
    assert users == {"adapter in", "metric schema M", "query all", "rule r", "table T"}
    assert ("query changes", "table T") in [
        (each.user, each.used) for each in TABLES.users([Table.objects.get()])
    ]


@pytest.mark.parametrize(
    "mask", [MaskRule(("a",), "local", "in"), MaskRule(("a",))], ids=["of a subject", "by name"]
)
def test_masked_column_stays_masked_under_each_new_name(used, mask):
    def hidden(holder, names):
        masks = masks_in(exposure_of(Principal("ada", Role.VIEWER, Restriction(masks=(mask,)))), holder)
        return set(filter(masks.hides, names))

    stale = Stream.objects.get(name="S")
    define(CHAINED)
    for stream in Stream.objects.filter(name__in=["S", "Copy", "T", "TDelta"]):
        assert hidden(stream_holder(stream), ["id", "b", "c"]) == {"b"}
    assert hidden(stream_holder(stale), COLUMNS) == {"a"}
    assert hidden(rule_holder(Rule.objects.get(name="r").pk), ["id", "a", "b", "c"]) == {"a", "b"}
