import pytest

from bus.codecs import encode
from bus.fields import Field, FieldType
from bus.message import Message
from bus.times import parse_time, to_datetime
from cep.adapters import InputMapping, SettingError
from cep.columns import ColumnType
from cep.conversions import converter
from cep.json_rows import RowError, rows_from_json
from tests.support.areas.rows import schema_of

AT = schema_of(at="timestamp")


def moment(text):
    return text and to_datetime(parse_time(text))


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        *[("1767225600" + "000" * power, "2026-01-01T00:00Z") for power in range(4)],
        ("1767225600.123456", "2026-01-01T00:00:00.123456Z"),
        ("1767225600123.5", "2026-01-01T00:00:00.1235Z"),
        ("1767225600123456789", "2026-01-01T00:00:00.123456Z"),
        ("1.7672256e12", "2026-01-01T00:00Z"),
        *[("631152000" + "000" * power, "1990-01-01T00:00Z") for power in range(4)],
        *[("4133980799" + "000" * power, "2100-12-31T23:59:59Z") for power in range(4)],
    ],
)
def test_an_epoch_number_is_the_same_time_on_every_way_in(number, expected):
    for payload in (f'{{"at":{number}}}'.encode(), f'{{"at":"{number}"}}'.encode()):
        for source in ("", "CAST(at AS TIMESTAMP)"):
            mapping = InputMapping(AT, {"at": source}, time_zone="Asia/Tokyo")
            assert mapping.convert([Message("a", payload)]) == [(moment(expected),)]
        assert rows_from_json(payload, AT) == [(moment(expected),)]
    assert converter(ColumnType.STRING, ColumnType.TIMESTAMP)(number) == moment(expected)


def test_units_may_differ_within_a_batch():
    messages = [Message("a", b'{"at":%d}' % number) for number in (1767225600, 1767225600000, 10**10)]
    assert [at.year for (at,) in InputMapping(AT, {}).convert(messages)] == [2026, 2026, 1970]


@pytest.mark.parametrize("number", ["46089.5", '"631151999"', '"-1767225600"'])
def test_a_fraction_or_text_of_no_unit_is_refused(number):
    with pytest.raises(RowError, match="no time from 1990 to 2100"):
        rows_from_json(f'{{"at":{number}}}'.encode(), AT)


def test_a_rendezvous_datetime_has_only_one_unit():
    kinds = (FieldType.I64, FieldType.DATETIME)
    messages = [Message("a", encode([Field("at", kind, 1767225600)], "rendezvous")) for kind in kinds]
    assert [at.year for (at,) in InputMapping(AT, {}).convert(messages)] == [2026, 1970]


@pytest.mark.parametrize(
    ("sent", "arrival", "expected"),
    [
        pytest.param("2026-07-01T14:00:00", "2026-07-01T12:00Z", "2026-07-01T12:00Z", id="summer"),
        pytest.param("2026-01-01 14:00", "2026-07-01T12:00Z", "2026-01-01T13:00Z", id="winter"),
        pytest.param("2026-07-01T14:00Z", "2026-07-01T12:00Z", "2026-07-01T14:00Z", id="own-offset"),
        pytest.param("2026-10-25T02:10", "2026-10-25T00:50Z", "2026-10-25T00:10Z", id="fold-first-delayed"),
        pytest.param("2026-10-25T02:10", "2026-10-25T01:09Z", "2026-10-25T01:10Z", id="fold-second"),
        pytest.param("2026-10-25T02:10", "2026-12-01T00:00Z", "2026-10-25T00:10Z", id="fold-backfilled"),
        pytest.param("2026-03-29T02:30", "2026-03-29T01:30Z", "2026-03-29T01:30Z", id="gap-switches-late"),
        pytest.param("2026-03-29T02:30", "2026-03-29T00:30Z", "2026-03-29T00:30Z", id="gap-switches-early"),
    ],
)
@pytest.mark.parametrize("source", ["", "CAST(TRIM(at) AS TIMESTAMP)", "TIME_FLOOR(at, INTERVAL '1 second')"])
def test_a_time_without_an_offset_is_in_the_adapters_zone(sent, arrival, expected, source):
    message = Message("a", f'{{"at":"{sent}"}}'.encode(), parse_time(arrival))
    assert InputMapping(AT, {"at": source}, time_zone="Europe/Berlin").convert([message]) == [
        (moment(expected),)
    ]


@pytest.mark.parametrize("name", ["Berlin", "Europe", "../x"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(SettingError, match="no time zone"):
        InputMapping(AT, {}, time_zone=name)
