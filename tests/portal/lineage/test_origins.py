"""Which columns a mask reaches, for definitions that are applied in process."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from bus.message import Message
from cep.adapters import InputMapping
from portal.accounts.models import AuditEntry
from portal.accounts.restrictions import MaskRule, Restriction
from portal.accounts.roles import Principal, Role
from portal.lineage.access import exposure_of
from portal.lineage.edges import bus_holder
from portal.lineage.exposure import Level
from portal.lineage.models import Origin
from portal.lineage.services import record, set_trust
from portal.streams.adapters.mappings import input_mapping
from portal.streams.dataflow import settle
from portal.streams.models import Adapter, Stream
from portal.streams.origins import InputOrigins, stream_holder
from tests.support.configuration import ADMIN, apply

pytestmark = pytest.mark.django_db

CLEAR, TEXT, UNKNOWN, MASKED = Level
MASKS = (MaskRule(("card", "customer.name"), "local", "pay.>"),)
ROLE = Principal("ada", Role.VIEWER, Restriction(masks=MASKS))


def define(**sections):
    apply(json.dumps(sections))


def adapter(stream="S", subject="pay.new", **sources):
    named = {"name": stream, "stream": stream, "bus": "local"}
    return named | {"direction": "input", "subject": subject, "columns": sources}


def one_column(source, column_type="string", subject="pay.new"):
    define(
        streams=[{"name": "S", "columns": {"a": column_type}}], adapters=[adapter(subject=subject, a=source)]
    )


def level(stream="S", column="a"):
    return exposure_of(ROLE).level(stream_holder(Stream.objects.get(name=stream)).key, column)


@pytest.mark.parametrize(
    ("source", "column_type", "expected"),
    [
        ("Card", "string", MASKED),
        ("order.card.number", "long", MASKED),
        ("customer", "xml", MASKED),
        ("customer.name", "string", MASKED),
        ("CASE WHEN card LIKE '4%' THEN 1 ELSE 0 END", "long", MASKED),
        ("$headers.CARD", "string", MASKED),
        ("CAST($headers AS STRING)", "string", UNKNOWN),
        ("value", "string", UNKNOWN),
        ("fields[1].number", "long", UNKNOWN),
        ("REGEXP_EXTRACT(body, '[0-9]+')", "string", UNKNOWN),
        ("CAST(SUBSTR(body, 9, 16) AS LONG)", "long", UNKNOWN),
        ("body", "blob", UNKNOWN),
        ("UPPER(body)", "string", TEXT),
        ("name", "string", TEXT),
        ("customer.age * 2", "long", CLEAR),
        ("SPLIT_PART($subject, '.', 2)", "string", CLEAR),
    ],
)
def test_column_of_an_adapter(source, column_type, expected):
    one_column(source, column_type)
    assert level() is expected


@pytest.mark.parametrize(
    ("subject", "expected"),
    [("games.>", CLEAR), ("*.new", MASKED), ("_INBOX.>", MASKED), ("busboard.cm.>", MASKED)],
)
def test_mask_reaches_the_subjects_that_may_carry_its_messages(subject, expected):
    one_column("card", subject=subject)
    assert level() is expected


@pytest.mark.parametrize(
    ("ccl", "hidden"),
    [
        ("SELECT * FROM S", ["a"]),
        ("SELECT a AS n, n AS a FROM S", ["n"]),
        (
            "SELECT a, COUNT(*) AS rows, SUM(n) AS total, MAX(LENGTH(a)) AS size FROM S KEEP 1 DAY GROUP BY a",
            ["a", "size"],
        ),
        ("SELECT n FROM S WHERE a = '4111'", []),
        ("SELECT Open.word, Open.n FROM S KEEP 1 DAY, Open WHERE S.a = Open.word", ["word"]),
        ("SELECT o.word, s.n FROM S AS s, Open AS o MATCHING [1 SECOND: o, s] ON s.a = o.word", ["word"]),
    ],
)
def test_column_of_a_query_and_of_the_next(ccl, hidden):
    define(
        streams=[
            {"name": "S", "columns": {"a": "string", "n": "long"}},
            {"name": "Open", "columns": {"word": "string", "n": "long"}},
        ],
        adapters=[adapter(a="card"), adapter("Open", "games")],
        queries=[{"name": "q", "ccl": f"INSERT INTO Q {ccl}; INSERT INTO R SELECT * FROM Q"}],
    )
    for stream in Stream.objects.filter(name__in=["Q", "R"]):
        assert [name for name, _ in stream.columns if level(stream.name, name) >= UNKNOWN] == hidden


def test_rows_keep_the_origin_of_a_definition_that_is_gone():
    one_column("card")
    one_column("shop")
    assert level() is MASKED
    Adapter.objects.all().delete()
    settle()
    assert level() is MASKED
    Stream.objects.all().delete()
    one_column("shop")
    assert level() is TEXT


def test_value_is_followed_round_a_cycle_through_the_bus():
    output = {"name": "out", "direction": "output", "bus": "local", "stream": "S", "subject_column": "to"}
    define(
        streams=[
            {"name": "S", "columns": {"a": "long", "b": "long", "c": "long", "n": "long", "to": "string"}}
        ],
        adapters=[adapter(a="card"), adapter(subject="copies", b="a", c="b") | {"name": "back"}, output],
    )
    assert [level(column=name) for name in "abcn"] == [MASKED, MASKED, MASKED, CLEAR]
    assert exposure_of(ROLE).on_bus(bus_holder("local", "local").key).hidden_subjects == ()
    define(adapters=[adapter(to="card")])
    assert exposure_of(ROLE).on_bus(bus_holder("local", "local").key).hidden_subjects == (">",)


def test_times_follow_a_masked_time_column():
    define(
        streams=[{"name": "S", "columns": {"a": "timestamp"}, "time": "column", "time_column": "a"}],
        adapters=[adapter(a="card.issued")],
        queries=[{"name": "q", "ccl": "INSERT INTO Q SELECT 1 AS one, HOUR($time) AS hour FROM S"}],
    )
    assert (level("Q", "_time"), level("Q", "one"), level("Q", "hour")) == (MASKED, CLEAR, MASKED)


@pytest.mark.parametrize(
    ("source", "payload", "expected"),
    [
        ("name", b"<customer><name>Ann</name></customer>", MASKED),
        ("name", b"<shop><name>North</name></shop>", TEXT),
        ("f", b'<o><f id="card">4111</f></o>', UNKNOWN),
        ("UPPER(o.f.digits)", b'<o><f name="card"><digits>4111</digits></f></o>', UNKNOWN),
        ("line.sku", b'<o id="1"><line id="2"><sku>A</sku></line></o>', TEXT),
    ],
)
def test_xml_tells_what_a_path_does_not(source, payload, expected):
    one_column(source)
    running = Adapter.objects.get()
    mapping = InputMapping(running.stream.schema, running.sources)
    origins = InputOrigins(running, mapping)
    mapping.convert([Message("pay.new", payload)])
    record(origins.edges())
    assert level() is expected


@pytest.mark.parametrize(
    ("heard", "expected"),
    [
        (Message("pay.new", reply="answers"), MASKED),
        (Message("games", reply="answers"), CLEAR),
        (Message("answers", headers=(("mqtt:correlation-data", "1"),)), MASKED),
    ],
)
def test_adapter_learns_that_its_messages_are_replies(heard, expected):
    one_column("card", subject="answers")
    running = Adapter.objects.get()
    origins = InputOrigins(running, InputMapping(running.stream.schema, running.sources))
    origins.note_requests([heard])
    record(origins.edges())
    assert level() is expected


@pytest.mark.parametrize(
    ("each", "source", "payload", "expected"),
    [
        ("lines", "card", b"{}", MASKED),
        ("customer", "name", b"{}", MASKED),
        ("shop", "name", b"{}", TEXT),
        ("card", "value", b"{}", MASKED),
        ("lines", "$message.card", b"{}", MASKED),
        ("value", "sku", b'[{"sku":"A"}]', TEXT),
        ("value", "sku", b'{"name":"card","value":[{"sku":"A"}]}', UNKNOWN),
        ("name", "name", b"<customer><name>Ann</name></customer>", MASKED),
    ],
)
def test_a_mask_reaches_into_the_items_of_an_array(each, source, payload, expected):
    define(streams=[{"name": "S", "columns": {"a": "string"}}], adapters=[adapter(a=source) | {"each": each}])
    running = Adapter.objects.get()
    origins = InputOrigins(running, mapping := input_mapping(running))
    mapping.convert([Message("pay.new", payload)])
    record(origins.edges())
    assert level() is expected


def test_upgrade_hides_what_is_stored_until_an_admin_trusts_it():
    columns = {"a": "long", "card": "long", "n": "long"}
    define(streams=[{"name": "S", "columns": columns}], adapters=[adapter(a="card", card="n")])
    import_module("portal.lineage.migrations.0002_earlier_data").mark_as_unknown(apps, None)
    assert [level(column=name) for name in columns] == [MASKED, MASKED, UNKNOWN]
    assert set_trust(ADMIN, Origin.objects.filter(holder_label="stream S"), True) == 1
    assert [level(column=name) for name in columns] == [MASKED, MASKED, TEXT]
    assert AuditEntry.objects.first().action == "trust"
    set_trust(ADMIN, Origin.objects.all(), False)
    assert level(column="n") is UNKNOWN


def test_role_without_masks_asks_nothing(django_assert_num_queries):
    with django_assert_num_queries(0):
        assert exposure_of(Principal("bo", Role.VIEWER, Restriction(streams=("*",)))) is None
