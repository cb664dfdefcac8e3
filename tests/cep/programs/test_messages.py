"""The messages that programs make, with no bus."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.codecs import decode, encode, values
from bus.fields import Field, FieldType
from bus.message import Message
from bus.programs.console import Console, Tally
from bus.programs.definition import Program, ProgramError, Response, Template
from bus.programs.markers import Markers
from bus.programs.templates import message_maker
from bus.transports.local import LOCAL
from bus.transports.nats import NATS
from cep.programs import build
from cep.programs.proposal import propose_response

ORDER = [
    Field("qty", FieldType.U16, 1, 7),
    Field("who", FieldType.MSG, [Field("name", FieldType.STRING, "${v}!")]),
]


def made(template, **variables):
    return message_maker(template, Markers(variables))()


def simulator(*responses, **settings):
    return build(
        Program(name="s", kind="simulator", responses=responses, **{"subject": "ask.>"} | settings), LOCAL
    )


def responses(runner, payload, reply="back", console=None):
    return runner.responses(Message("ask.x", payload, reply=reply), console or Console(Tally()))


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.text(st.characters(codec="utf-8")) | st.sampled_from(['","admin":true,"x":"', "\\", "${v}", "%s"]))
def test_value_never_leaves_its_json_string(value):
    template = Template(subject="a", text='{"say": "\\"${v}%", "n": ${counter}, "kept": "$${v}"}')
    assert json.loads(made(template, v=value).payload) == {"say": f'"{value}%', "n": 1, "kept": "${v}"}


def test_values_keep_or_take_a_type():
    template = Template.of(Message("a.${v}", encode(ORDER, "rendezvous"))).model_copy(
        update={"values": {"qty": "${n}"}}
    )
    message = made(template, v="b", n="65535")
    assert (message.subject, decode(message.payload).fields[0]) == (
        "a.b",
        Field("qty", FieldType.U16, 65535, 7),
    )
    assert values(message.payload)["who"] == {"name": "b!"}
    with pytest.raises(Exception, match=r"'65536' does not fit U16"):
        made(template, v="b", n="65536")
    typed = '{"px": "${n:F64}", "qty": "${n:I32}", "text": "${n}"}'
    assert made(Template(text=typed), n="5").payload == b'{"px": 5.0, "qty": 5, "text": "5"}'
    fields = decode(made(Template(text=typed, format="rendezvous"), n="5").payload).fields
    assert [each.type for each in fields] == ["F64", "I32", "STRING"]
    assert made(Template(text="<a>${n}</a>"), n="</a>").payload == b"<a>&lt;/a&gt;</a>"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("${symbl}", r"message 1: the marker \$\{symbl\} is not known; did you mean \$\{symbol\}"),
        ('{"qty": ${qty}}', r"message 1, row 2: \$\{qty\} is '1,5', which is no JSON number"),
        ("${qty", "not closed"),
        ("${random(9, 1)}", "a lower and a higher"),
    ],
)
def test_mistake_is_found_before_anything_is_sent(text, told):
    rows = [{"symbol": "A", "qty": "1"}, {"symbol": "B", "qty": "1,5"}]
    with pytest.raises(ProgramError, match=told):
        build(
            Program(name="p", kind="publisher", rows=rows, messages=[{"subject": "a", "text": text}]), LOCAL
        ).rehearse()


@pytest.mark.parametrize("format", ["json", "rendezvous", "msgpack"])
def test_reply_is_mapped_and_encoded_as_its_request(format):
    fields = {"total": "qty * 2.5", "to.party": "who", "to.count": "qty"}
    runner = simulator(
        {"when": "qty > 0", "reply": True, "delay": "qty / 4.0", "fields": fields},
        {"when": "qty > 1", "reply": True},
    )
    ((delay, reply),) = responses(runner, encode(ORDER, format))
    assert (delay, reply.subject, decode(reply.payload).format) == (0.25, "back", format)
    assert values(reply.payload) == {"total": 2.5, "to": {"party": {"name": "${v}!"}, "count": 1}}
    if format == "rendezvous":
        assert decode(reply.payload).fields[1].value[1].type is FieldType.U16


@pytest.mark.parametrize("format", ["json", "xml", "msgpack", "cbor", "rendezvous"])
def test_whole_number_of_a_sample_binds_only_in_rendezvous(format):
    sample = Message("", encode([Field("total", FieldType.I64, 10)], format))
    for response in (Response(fields={"total": "qty * px"}), Response(values={"total": "7.5"})):
        runner = simulator(response.holding(sample).model_copy(update={"reply": True}))
        replies = responses(runner, b'{"qty": 3, "px": 2.5}')
        assert [values(each.payload) for _, each in replies] == [{"total": 7.5}] * (format != "rendezvous")


def test_marker_outside_quotes_is_converted_too():
    template = Template(text='{"qty": ${n}, "px": ${n}.5, "id": ${n:U8}}', format="rendezvous")
    fields = decode(made(template, n="5").payload).fields
    assert [(each.type, each.value) for each in fields] == [("I64", 5), ("F64", 5.5), ("U8", 5)]


def test_proposal_keeps_no_header_of_its_sample_alone():
    def headers(number):
        own = {"mqtt:correlation-data": "c", "traceparent": "t", "Tenant": "acme", "Message-Id": "msg"}
        return tuple((name, f"{value}{number}") for name, value in own.items())

    answered = (("traceparent", "t1-child"), ("Correlation-Id", "msg1"), ("Nats-Msg-Id", "r"), ("by", "sim"))
    response = propose_response(
        Message("q", b"{}", 0, "r", headers(1)), Message("r", b"{}", 0, None, (*headers(1)[::2], *answered))
    )
    ((_, reply),) = simulator(response).responses(
        Message("ask.x", b"{}", 0, "r", headers(2)), Console(Tally())
    )
    found = dict(reply.headers)
    assert (len(found.pop("Nats-Msg-Id")), len(reply.headers)) == (36, 6)
    assert found == dict(headers(2)[:3]) | {"Correlation-Id": "msg2", "by": "sim"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"$headers.Total": "qty * 2"}, {"by": "sim", "Total": "6", "mqtt:correlation-data-hex": "ff"}),
        ({"$headers.`mqtt:correlation-data`": "qty"}, {"by": "sim", "mqtt:correlation-data": "3"}),
        ({"$headers.BY": "missing", "$headers.mqtt:correlation-data": "NULL"}, {}),
        (
            {"$headers.a": "2", "$headers": "$headers"},
            {"by": "sim", "a": "2", "mqtt:correlation-data-hex": "ff"},
        ),
    ],
)
def test_headers_are_mapped(fields, expected):
    runner = simulator({"reply": True, "headers": ["by: sim"], "fields": fields})
    request = Message("ask.x", b'{"qty": 3}', 0, "back", (("a", "1"), ("mqtt:correlation-data-hex", "ff")))
    ((_, reply),) = runner.responses(request, Console(Tally()))
    assert sorted(reply.headers) == sorted(expected.items())


def test_responses_go_together_or_in_turn_and_a_reply_needs_a_reply_subject():
    both = [{"reply": True, "forward": True, "subject": "one"}, {"reply": True, "text": "2"}]
    console = Console(Tally())
    assert [each.subject for _, each in responses(simulator(*both), b"")] == ["back", "one", "back"]
    assert [each.subject for _, each in responses(simulator(*both), b"", None, console)] == ["one"]
    assert console.tally.skipped == 2
    runner = simulator(*both, in_turn=True)
    assert [len(responses(runner, b"")) for _ in range(3)] == [2, 1, 2]


def test_program_that_would_answer_itself_is_caught():
    with pytest.raises(ProgramError, match=r"answer its own message on ask\.again"):
        simulator({"forward": True, "subject": "ask.again"}).rehearse()
    console, echo = Console(Tally()), {"forward": True, "fields": {"$subject": "$subject", "n": "n + 1"}}
    assert responses(simulator(echo), b'{"n": 1}', console=console) == []
    assert "answer its own message" in console.tally.log[0].text
    assert len(responses(simulator(echo, where="n = 1"), b'{"n": 1}')) == 1


def test_proposal_maps_what_the_reply_repeats():
    request = Message("q", b'{"id": 1, "sym": "ACME", "qty": 1}', reply="r")
    response = propose_response(request, Message("r", b'{"id": 1, "quote": {"of": "ACME", "px": 5.0}}'))
    ((_, reply),) = responses(simulator(response), b'{"id": 2, "sym": "BOLT"}')
    assert reply.payload == b'{"id":2,"quote":{"of":"BOLT","px":5.0}}'


@pytest.mark.parametrize(
    "correlation", [(), (("mqtt:correlation-data-hex", "00ff"),), (("Correlation-Id", "7"),)]
)
def test_reply_has_the_requests_correlation_and_not_a_recorded_one(correlation):
    runner = simulator({"reply": True, "headers": ["mqtt:correlation-data: old", "by: sim"]})
    request = Message("ask.x", b"{}", 0, "back", (("other", "1"), *correlation))
    ((_, reply),) = runner.responses(request, Console(Tally()))
    assert reply.headers == (("by", "sim"), *correlation)


@pytest.mark.parametrize(
    ("reply", "chosen", "is_sent"),
    [("_INBOX.a", [], True), ("$JS.ACK.S.c.1", [], False), ("$JS.ACK.S.c.1", ["$JS.ACK.>"], True)],
)
def test_simulator_replies_to_a_control_subject_only_if_it_is_named(reply, chosen, is_sent):
    settings = {"subject": "ask.>", "responses": [{"reply": True}], "control_subjects": chosen}
    runner, console = build(Program(name="s", kind="simulator", **settings), NATS), Console(Tally())
    assert (len(responses(runner, b"{}", reply, console)), console.tally.left_out) == (is_sent, not is_sent)
