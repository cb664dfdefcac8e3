import pytest

from bus.codecs import encode, values
from bus.fields import Field, FieldType
from bus.transports.base import TransportError
from bus.transports.rendezvous import envelopes
from bus.transports.rendezvous.envelopes import EMPTY_MESSAGE, text_field, write_envelope, write_fields
from bus.transports.rendezvous.session import Stage
from tests.support.brokers.transcript import CONNECTIONS, FROM_CLIENT, FROM_DAEMON, new_session, sent

QUOTE = write_fields(text_field("sym", "ABC"), Field("px", FieldType.F64, 101.25, 2))
SUBJECT, DATA_TYPE = Field("sub", FieldType.SUBJECT, "A.B"), text_field("mtype", "D")
# What the program did after the handshake, in order.
ACTIONS = {
    "subscriber": [
        ("listen", "DEMO.*.PRICE"),
        ("listen", "DEMO.SVC"),
        ("publish", "_INBOX.7F000001.6637185974A14.1", write_fields(text_field("DATA", "pong"))),
        ("listen", "_RV.INFO.SYSTEM.LISTEN.>"),
        ("cancel", "DEMO.*.PRICE"),
    ],
    "publisher": [
        ("publish", "DEMO.ABC.PRICE", QUOTE),
        ("publish", "DEMO.SVC", write_fields(text_field("DATA", "ping")), "_INBOX.7F000001.6637185974A14.1"),
        (
            "publish",
            "DEMO.ABC.PRICE",
            write_fields(text_field("DATA", "sent after the cancel; not delivered")),
        ),
    ],
}


def feed(session, *chunks):
    messages = []
    for chunk in chunks:
        session.receive(chunk, 1, messages)
    return messages


@pytest.fixture
def ready():
    session = new_session("subscriber")
    feed(session, sent("subscriber", FROM_DAEMON, 10))
    return session


@pytest.mark.parametrize("name", ACTIONS)
def test_client_sends_the_transcripts_bytes_at_the_transcripts_moments(name):
    session, actions = new_session(name), iter(ACTIONS[name])
    for index, step in enumerate(CONNECTIONS[name]):
        if step["direction"] == FROM_DAEMON:
            assert session.take_outgoing() == b""
            feed(session, bytes.fromhex(step["hex"]))
            continue
        if index >= 10:
            method, *arguments = next(actions)
            getattr(session, method)(*arguments)
        assert session.take_outgoing().hex() == step["hex"], step["meaning"]


def test_transcript_is_read_alike_wherever_it_is_split():
    stream = sent("subscriber", FROM_DAEMON)
    whole = feed(new_session("subscriber"), stream)
    assert [(message.subject, message.reply) for message in whole] == [
        ("_RV.INFO.SYSTEM.RVD.CONNECTED", None),
        ("DEMO.ABC.PRICE", None),
        ("DEMO.SVC", "_INBOX.7F000001.6637185974A14.1"),
        ("_RV.INFO.SYSTEM.LISTEN.STOP.DEMO.*.PRICE", None),
    ]
    assert whole[1].payload == QUOTE
    splits = [[stream[:at], stream[at:]] for at in range(len(stream))] + [[bytes([byte]) for byte in stream]]
    for chunks in splits:
        session = new_session("subscriber")
        assert feed(session, *chunks) == whole
        assert session.take_outgoing() == sent("subscriber", FROM_CLIENT, 10)


def test_refusal_is_shown_with_its_code():
    session = new_session("refused")
    with pytest.raises(TransportError, match=r"refused service 7500 on network 'lo' with code 5 \(probably"):
        feed(session, sent("refused", FROM_DAEMON))
    assert session.take_outgoing() == sent("refused", FROM_CLIENT)


def test_session_is_named_with_the_client_id_if_the_daemon_gives_one():
    session = new_session("subscriber")
    reply = write_fields(
        Field("ipaddr", FieldType.IPADDR32, "10.0.0.171"), Field("cid", FieldType.IPPORT16, 26)
    )
    feed(session, sent("subscriber", FROM_DAEMON, 5), write_envelope("RVD.INITRESP", reply, kind="R"))
    assert (session.stage, session.new_inbox()) == (
        Stage.SECOND_INIT,
        "_INBOX.0A0000AB.U001A.6637185973C0F.2",
    )


@pytest.mark.parametrize(
    ("fields", "reply", "headers", "body"),
    [
        pytest.param([SUBJECT, DATA_TYPE], None, (), {}, id="no-data"),
        pytest.param(
            [text_field("data", "old"), DATA_TYPE, SUBJECT], None, (), {"_data_": "old"}, id="bare-data"
        ),
        pytest.param(
            [SUBJECT, DATA_TYPE, Field("return", FieldType.SUBJECT, "R.1")], "R.1", (), {}, id="typed-reply"
        ),
        pytest.param(
            [
                SUBJECT,
                DATA_TYPE,
                Field("data", FieldType.MSG, [text_field("a", "b")]),
                Field("seq", FieldType.U32, 7),
            ],
            None,
            (("rv:seq", "7"),),
            {"a": "b"},
            id="more-after-the-data",
        ),
        pytest.param(
            [SUBJECT, DATA_TYPE, Field("label", FieldType.MSG, [Field("data", FieldType.MSG, [])])],
            None,
            (("rv:label", "{data={}}"),),
            {},
            id="data-inside-another-field",
        ),
    ],
)
def test_unusual_envelope_is_read_alike_twice(ready, fields, reply, headers, body):
    first, second = feed(ready, encode(fields, "rendezvous") * 2)
    assert first == second
    assert (first.subject, first.reply, first.headers, values(first.payload)) == ("A.B", reply, headers, body)


def test_body_is_left_undecoded(ready):
    damaged = QUOTE[:8] + b"\xff" * (len(QUOTE) - 8)
    assert [message.payload for message in feed(ready, write_envelope("A", damaged) * 2)] == [damaged] * 2


def test_bad_envelopes_are_counted_and_the_next_is_read(ready, monkeypatch):
    monkeypatch.setattr(envelopes, "MAX_FRAME_BYTES", 200)
    good, large = write_envelope("A", QUOTE), write_envelope("A", write_fields(text_field("a", "x" * 500)))
    broken = good[:8] + b"\xff" + good[9:]
    stream = EMPTY_MESSAGE + broken + write_fields(DATA_TYPE) + large + good
    for size in (7, 100, len(stream)):
        assert [
            m.subject for m in feed(ready, *(stream[at : at + size] for at in range(0, len(stream), size)))
        ] == ["A"]
    assert (ready.malformed, ready.framer.oversized) == (6, 3)


def test_lost_framing_ends_the_session_but_keeps_what_came_before(ready):
    messages = []
    with pytest.raises(TransportError, match="not the Rendezvous protocol"):
        ready.receive(write_envelope("A", QUOTE) + b"garbage!", 1, messages)
    assert len(messages) == 1


def test_another_protocol_is_recognised_at_once():
    with pytest.raises(TransportError, match="INFO"):
        feed(new_session("subscriber"), b"INFO {}\r\n")
