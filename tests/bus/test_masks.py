import gzip
import json

import msgpack
import pytest
from google.protobuf import descriptor_pb2, json_format, struct_pb2
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.codecs import UNBOUND, Decoder, detect, encode, values
from bus.codecs.protobuf import DescriptorSet
from bus.fields import Field, FieldType
from bus.masks import MASK, MAX_MASKED_BYTES, Mask
from bus.message import Message
from bus.subjects import DOTTED
from tests.support.protobuf import SHOP, order

SECRET = "4111-1111"
mask = Mask(["card", "customer.name"], UNBOUND)


def masked(payload):
    return mask(Message("a", payload)).payload


def text(name, value):
    return Field(name, FieldType.STRING, value)


@pytest.mark.parametrize(
    "payload",
    [
        pytest.param(b'{"qty":5,"card":"%s"}', id="json"),
        pytest.param(b'{"qty":5,"Card":"%s","card":"%s"}', id="repeated-and-capital"),
        pytest.param(b'{"qty":5,"c\\u0061rd":"%s"}', id="escaped-name"),
        pytest.param(b'{"qty":5,"a":[[{"card":{"number":"%s"}}]]}', id="nested"),
        pytest.param(b'{"qty":5,"customer":[{"name":"%s"}]}', id="path"),
        pytest.param(b'{"qty":5,"body":"{\\"card\\":\\"%s\\"}"}', id="embedded"),
        pytest.param(b'<qty xmlns:p="u" p:card="%s"><!-- %s --><p:card>%s</p:card></qty>', id="xml"),
        pytest.param(gzip.compress(b'{"qty":5,"card":"4111-1111"}'), id="gzip"),
        pytest.param(msgpack.packb({"qty": 5, "card": SECRET, "raw": b"card=4111-1111"}), id="msgpack"),
        pytest.param(
            encode(
                [
                    Field("qty", FieldType.U8, 5),
                    Field("legs", FieldType.MSGARRAY, [[text("card", SECRET)]]),
                    Field("doc", FieldType.XML, f"<card>{SECRET}</card>"),
                ],
                "rendezvous",
            ),
            id="rendezvous",
        ),
    ],
)
def test_field_is_hidden_and_the_rest_is_kept(payload):
    payload = payload.replace(b"%s", SECRET.encode())
    result = masked(payload)
    assert SECRET.encode() not in result
    assert MASK.encode() in result
    assert "qty" in values(result)
    assert detect(result) == detect(payload).removeprefix("gzip+")


@pytest.mark.parametrize(
    "payload",
    [b"card=4111", b'{"card":"4111"', b"\x00\xff4111", b'{"a":"%s"}' % (b"x" * MAX_MASKED_BYTES)],
)
def test_payload_whose_fields_are_not_known_is_hidden_whole(payload):
    assert masked(payload) == MASK.encode()


def test_other_fields_and_headers_stay_exact():
    payload = b'{"id":9007199254740993,"px":1.50,"name":"Zo\xc3\xab","discard":1}'
    result = mask(Message("a", payload, 7, "b", (("Card", SECRET), ("hop", "1"))))
    assert (result.payload, result.headers) == (payload, (("Card", MASK), ("hop", "1")))
    assert masked(b"") == b""


documents = st.recursive(
    st.integers() | st.text("abc{"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "card"]), inner),
    max_leaves=12,
)


def with_cards(document, card):
    if isinstance(document, dict):
        return {name: card if name == "card" else with_cards(each, card) for name, each in document.items()}
    return [with_cards(each, card) for each in document] if isinstance(document, list) else document


@settings(derandomize=True, max_examples=150, deadline=None)
@given(documents, documents)
def test_result_does_not_depend_on_the_hidden_value(document, card):
    assert json.loads(masked(json.dumps(with_cards([document], card)).encode())) == with_cards(
        [document], MASK
    )


@pytest.mark.parametrize(
    "payload",
    [
        pytest.param(b"4111111111111111", id="text-that-is-a-json-number"),
        pytest.param(b'"card 4111"', id="text-in-quotes"),
        pytest.param(json.dumps({"body": json.dumps({"Größe": 4111})}).encode(), id="embedded-and-escaped"),
        pytest.param(
            b'{"value":1,"a":"\\u00a0{\\"c\\\\u0061rd\\":4111}"}', id="embedded-and-needlessly-escaped"
        ),
        pytest.param(b"[4111]", id="array-that-filters-call-value"),
    ],
)
def test_value_without_a_plain_name_is_hidden(payload):
    result = Mask(["card", "größe", "value"], UNBOUND)(Message("a", payload))
    assert b"4111" not in result.payload


@pytest.mark.parametrize(
    "inside",
    [gzip.compress(b'{"card":4111}'), "<card>4111</card>".encode("utf-16"), order("seal: '4111'")],
    ids=["gzip", "utf-16", "protobuf"],
)
def test_bytes_are_hidden_since_their_names_cannot_be_seen(inside):
    assert msgpack.unpackb(masked(msgpack.packb({"qty": 5, "body": inside}))) == {"qty": 5, "body": MASK}


def test_protobuf_field_that_the_schema_lacks_is_hidden():
    decoder = Decoder()
    decoder.bind({"a": DescriptorSet(SHOP).message_type("shop.Order")}, DOTTED)
    seen = json.loads(Mask(["card"], decoder)(Message("a", order("qty: 5") + b"\x98\x06\x07")).payload)
    assert (seen["qty"], seen["#99"]) == (5, MASK)


@pytest.mark.parametrize("customer", [{"name": SECRET}, [{"name": SECRET}]])
def test_path_reaches_into_a_protobuf_struct(customer):
    files, decoder = descriptor_pb2.FileDescriptorSet(), Decoder()
    struct_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    decoder.bind(
        {"a": DescriptorSet(files.SerializeToString()).message_type("google.protobuf.Struct")}, DOTTED
    )
    payload = json_format.ParseDict(
        {"customer": customer, "name": "kept"}, struct_pb2.Struct()
    ).SerializeToString()
    seen = Mask(["customer.name"], decoder)(Message("a", payload)).payload.decode()
    assert (SECRET in seen, "kept" in seen) == (False, True)


def test_header_that_holds_a_document_is_hidden():
    assert mask(Message("a", headers=(("context", '{"card":4111}'),))).headers == (("context", MASK),)


@pytest.mark.parametrize(
    "payload",
    [
        '<o qty="5"><field name="card">%s</field></o>',
        '<o qty="5"><entry key="Card" value="%s"/></o>',
        '<o qty="5"><Any id=" card "><digits>%s</digits></Any></o>',
        '<o qty="5" xmlns:p="u"><p:f p:name="p:card" p:number="%s" xmlns:q="v"><![CDATA[%s]]></p:f></o>',
        '<o qty="5"><field name="c&#97;rd" key="%s"/></o>',
        '<o qty="5"><p><value>%s</value><name>card</name></p></o>',
        '<o qty="5"><p><ParameterName>card</ParameterName><ParameterValue>%s</ParameterValue></p></o>',
        '<o qty="5"><customer><fields><field name="name">%s</field></fields></customer></o>',
        '<o qty="5"><group name="customer"><field name="name">%s</field></group></o>',
        '<o qty="5"><group name="customer"><name>%s</name></group></o>',
        '<o qty="5"><field name="customer.name">%s</field></o>',
        '{"qty":5,"name":"card","value":"%s"}',
        '{"qty":5,"fields":[{"name":"id","value":1},{"key":"card","number":{"a":"%s"}}]}',
        '{"qty":5,"f":[{"name":"customer","value":{"name":"%s"}}]}',
        '{"qty":5,"f":[{"name":"customer","value":[{"name":"name","value":"%s"}]}]}',
        '{"qty":5,"body":"<f name=\'c&#97;rd\'>%s</f>"}',
    ],
)
def test_field_that_is_named_by_a_value_is_hidden(payload):
    result = masked(payload.replace("%s", SECRET).encode())
    assert (SECRET.encode() in result, MASK.encode() in result, b"qty" in result) == (False, True, True)


def test_pairs_of_other_names_are_kept():
    document = '<o><field name="card">%s</field><field name="qty">5</field></o>'
    assert masked((document % SECRET).encode()) == (document % MASK).encode()
    assert masked(b'{"id":"card","qty":5}') == b'{"id":"card","qty":5}'


def test_pairs_without_a_record_of_their_own_are_hidden():
    result = masked(b"<dict><key>qty</key><integer>5</integer><key>card</key><string>4111</string></dict>")
    assert b"4111" not in result
