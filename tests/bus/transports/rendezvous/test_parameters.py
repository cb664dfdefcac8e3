import pytest

from bus.codecs import decode
from bus.fields import Field, FieldType
from bus.subjects import SubjectError
from bus.transports.base import OptionError, RefusedError
from bus.transports.rendezvous import RENDEZVOUS
from bus.transports.rendezvous.bodies import as_body
from bus.transports.rendezvous.options import daemon_address, service_port
from bus.transports.rendezvous.text_form import message_form


@pytest.mark.parametrize(
    ("text", "host", "port"),
    [
        ("", "127.0.0.1", 7500),
        ("7600", "127.0.0.1", 7600),
        ("tcp:7500", "127.0.0.1", 7500),
        (":7600", "127.0.0.1", 7600),
        ("myHost1", "myHost1", 7500),
        ("myHost1:7675", "myHost1", 7675),
        (" TCP:my-host.example:7675 ", "my-host.example", 7675),
        ("tcp://10.0.0.1:7500", "10.0.0.1", 7500),
        ("tcp:[::1]:7500", "::1", 7500),
    ],
)
def test_daemon_as_typed(text, host, port):
    assert daemon_address(text) == (host, port)


@pytest.mark.parametrize(
    ("text", "port"),
    [("", 7500), ("rendezvous", 7500), ("7600", 7600), ("rendezvous:5238", 5238), ("7600:7601", 7600)],
)
def test_service_as_typed(text, port):
    assert service_port(text) == port


@pytest.mark.parametrize(
    ("option", "text", "complaint"),
    [
        ("daemon", "ssl:host:7500", "not supported"),
        ("daemon", "host:70000", "1 to 65535"),
        ("daemon", "a:b:c", "myHost1:7675"),
        ("service", "no-such-service", "services database"),
        ("service", "0", "1 to 65535"),
        ("network", "a;b;c;d", "too many parts"),
    ],
)
def test_mistake_names_its_parameter(option, text, complaint):
    with pytest.raises(OptionError, match=f"{option}: .*{complaint}"):
        RENDEZVOUS.clean({option: text})


@pytest.mark.parametrize(
    "subject", ["A", "Trades.Live GBP", "_INBOX.x.1", "_LOCAL.a", "a" * 100 + "." + "b" * 93]
)
def test_subject_may_be_sent(subject):
    assert RENDEZVOUS.syntax.check_subject(subject) is None


@pytest.mark.parametrize(
    ("subject", "complaint"),
    [
        ("A..B", "empty element"),
        ("A.>", "wildcard"),
        ("abc*xyz", "whole element"),
        ("_RV.INFO", "reserves"),
        ("a" * 128, "127 bytes"),
        ("a" * 100 + "." + "b" * 94, "shorten it to 194"),
        (".".join("a" * 101), "100 elements"),
    ],
)
def test_subject_is_refused(subject, complaint):
    with pytest.raises(SubjectError, match=complaint):
        RENDEZVOUS.syntax.check_subject(subject)


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        (b"hello", [Field("DATA", FieldType.STRING, "hello")]),
        (b"", [Field("DATA", FieldType.STRING, "")]),
        (b"42", [Field("DATA", FieldType.STRING, "42")]),
        (b"{broken", [Field("DATA", FieldType.STRING, "{broken")]),
        (b"\x00\xff", [Field("DATA", FieldType.OPAQUE, b"\x00\xff")]),
        (
            b'{"px":5.0,"qty":5,"ok":true,"to":{"ids":[1,2]}}',
            [
                Field("px", FieldType.F64, 5.0),
                Field("qty", FieldType.I64, 5),
                Field("ok", FieldType.BOOL, True),
                Field("to", FieldType.MSG, [Field("ids", FieldType.I64ARRAY, [1, 2])]),
            ],
        ),
    ],
)
def test_payload_goes_out_as_fields(payload, fields):
    assert decode(as_body(payload), "rendezvous").fields == fields


def test_json_that_rendezvous_cannot_carry_is_refused():
    with pytest.raises(RefusedError, match="'note'"):
        as_body(b'{"note":null}')


def test_text_form_follows_tibrvlisten():
    fields = [
        Field("DATA", FieldType.STRING, "hi"),
        Field("up", FieldType.F64, 60.0),
        Field("time", FieldType.DATETIME, 1760492334797000),
        Field("blob", FieldType.OPAQUE, b"abc"),
        Field("doc", FieldType.XML, "<a/>"),
        Field("host", FieldType.IPADDR32, "10.0.0.1"),
    ]
    assert message_form(fields) == (
        '{DATA="hi" up=60.000000 time=2025-10-15 01:38:54.797000000Z blob=[3 opaque bytes] '
        "doc=[XML document: 4 bytes] host=10.0.0.1}"
    )
