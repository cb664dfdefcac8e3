"""The editor's routes, on the shared installation."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from bus.codecs import decode, encode
from bus.codecs.rendezvous.scalars import CODES
from bus.fields import AsSent, Field, FieldType
from bus.message import Message
from tests.support.installation import unique
from tests.support.waiting import wait_for

# Text that comes back as it is, and text that is refused.
RENDEZVOUS_VALUES = {
    "STRING": ("grüß\nGott", "a\0b"),
    "BOOL": ("true", "2"),
    "I8": ("-128", "128"),
    "I16": ("32767", "32768"),
    "I32": ("-2147483648", "1.5"),
    "I64": ("9223372036854775807", "9223372036854775808"),
    "U8": ("255", "-1"),
    "U16": ("65535", "65536"),
    "U32": ("4294967295", ""),
    "U64": ("18446744073709551615", "18446744073709551616"),
    "F32": ("0.1", "1e39"),
    "F64": ("-Infinity", "1e999"),
    "DATETIME": ("2026-03-08T15:04:05.000001+00:00", "2026-03-08T15:04:05"),
    "OPAQUE": ("00 FF", "0"),
    "ENCRYPTED": ("0A", "zz"),
    "USER": ("type 130: 01 02", "type 8: 01"),
    "XML": ("<a>1</a>", "<a>"),
    "SUBJECT": ("a.b", "a" * 300),
    "IPADDR32": ("192.0.2.1", "192.0.2.256"),
    "IPPORT16": ("7500", "70000"),
    "STRINGARRAY": ('["a, b", ""]', "[1]"),
    **{f"I{bits}ARRAY": ("-1, 2", f"1, {2 ** (bits - 1)}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}ARRAY": (f"0, {2**bits - 1}", "-1") for bits in (8, 16, 32, 64)},
    "F32ARRAY": ("0.1, 2.0", "1e39"),
    "F64ARRAY": ("NaN, 1e+300", "one"),
}


def text(payload):
    return base64.b64encode(payload).decode()


def post(installation, route, status=200, **body):
    response = installation.api.post(f"/editor/{route}", json=body)
    assert response.status_code == status, response.text
    return response.json()


def edited(installation, payload, action, **edit):
    return base64.b64decode(
        post(installation, "edit", payload=text(payload), action=action, **edit)["payload"]
    )


def opened(installation, bus, message_id):
    return installation.get(f"/buses/{bus}/messages/{message_id}/draft")["messages"][0]


def test_adding_a_field_keeps_types_order_and_headers(installation):
    bus = installation.add_bus()
    installation.publish(bus, Message("o", b'{"px":5.0,"qty":5}', headers=(("b", "1"), ("a", "2"))))
    draft = opened(installation, bus, installation.get_all(f"/buses/{bus}/messages")[0]["id"])
    field = {"name": "fee", "type": "F64", "value": "2"}
    change = post(installation, "edit", payload=draft["payload"], action="insert", path=[2], field=field)
    post(installation, "send", bus=bus, message=draft | {"payload": change["payload"]})
    installation.wait_for_bus(bus, received=2)
    sent = opened(installation, bus, installation.get_all(f"/buses/{bus}/messages")[0]["id"])
    assert base64.b64decode(sent["payload"]) == b'{"px":5.0,"qty":5,"fee":2.0}'
    assert sent["headers"] == [["b", "1"], ["a", "2"]]


def test_filtered_messages_survive_export_and_import(installation):
    bus = installation.add_bus()
    installation.publish(
        bus, *(Message(f"n.{n % 4}", bytes([255, n]), headers=(("n", str(n)),)) for n in range(10))
    )
    rows = installation.get_all(f"/buses/{bus}/messages", subject="n.1")
    expected = [opened(installation, bus, row["id"]) for row in reversed(rows)]
    assert len(expected) == 3

    def imported(name, content):
        return installation.api.post("/editor/import", params={"name": name}, content=content)

    lines = installation.api.get(f"/buses/{bus}/export", params={"subject": "n.1"}).content
    assert imported("three.jsonl", lines).json()["messages"] == expected
    for name in ("a.jsonl", "a.xml", "a.rbz", "a.csv"):
        file = installation.api.post("/editor/export", params={"name": name}, json={"messages": expected})
        assert (
            json.loads(file.headers["Busboard-Lost"])
            or imported(name, file.content).json()["messages"] == expected
        )

    damaged = imported("three.jsonl", lines + b'{"subject": ')
    assert (damaged.status_code, "three.jsonl, line 4" in damaged.text) == (422, True)
    assert "up to 100,000 messages" in imported("many.jsonl", b'{"subject":"a"}\n' * 100_001).text


def test_a_second_save_is_a_conflict_and_a_bad_one_changes_nothing(installation):
    path = f"/lists/{unique('list')}"

    def save(version, **draft):
        return installation.api.put(
            path, json={"version": version, "messages": [{"payload": "/w=="} | draft]}
        )

    assert save(0, subject="first").json()["version"] == 1
    assert "exists already" in save(0, subject="other").text
    assert save(1, subject="second").status_code == 200
    assert save(1, subject="late").status_code == 409
    assert "message 1: 'noon'" in save(2, subject="bad", time="noon").text
    assert [each["subject"] for each in installation.get(path)["messages"]] == ["second"]
    assert installation.api.delete(path).status_code == 204
    assert "has been deleted" in save(2, subject="gone").text


def test_every_rendezvous_type_is_accepted_and_refused(installation):
    assert {*RENDEZVOUS_VALUES, "MSG", "MSGARRAY"} == {*CODES, "USER"}
    edit = {"payload": text(encode([], "rendezvous")), "action": "insert", "path": [0]}
    for kind, (good, bad) in RENDEZVOUS_VALUES.items():
        field = {"name": "it", "id": 7, "type": kind, "value": good}
        assert post(installation, "edit", field=field, **edit)["view"]["fields"] == [field | {"path": [0]}]
        detail = post(installation, "edit", 422, field=field | {"value": bad}, **edit)["detail"]
        assert detail.replace("'", "").startswith("field it:")
        assert kind in detail


def test_other_fields_keep_their_bytes(installation):
    def message(*legs):
        odd = Field("flag", FieldType.BOOL, True, sent=AsSent("rendezvous", value=b"\0\0\0\7"))
        items = [[Field("n", FieldType.I8, n) for n in leg] for leg in legs]
        return encode([odd, Field("legs", FieldType.MSGARRAY, items)], "rendezvous")

    field = {"name": "n", "type": "I8", "value": "9"}
    assert edited(installation, message([1], [2]), "set", path=[1, 1, 0], field=field) == message([1], [9])
    assert edited(installation, message([1], [2]), "up", path=[1, 1]) == message([2], [1])

    source = b'{ "a\\u00fc" : 1.50,\n  "b": [1e3, {"c": "\\/"}] }\n'
    field = {"name": "d", "type": "STRING", "value": "/"}
    for action, edit, old, new in [
        ("set", {"path": [1, 1, 0], "field": field}, b'"c"', b'"d"'),
        ("insert", {"path": [1, 0], "field": field}, b"[", b'["/", '),
        ("duplicate", {"path": [1, 0]}, b"1e3", b"1e3, 1e3"),
        ("remove", {"path": [0]}, b'"a\\u00fc" : 1.50,\n  ', b""),
        ("down", {"path": [1, 0]}, b'1e3, {"c": "\\/"}', b'{"c": "\\/"}, 1e3'),
    ]:
        assert edited(installation, source, action, **edit) == source.replace(old, new)
    assert edited(installation, b"[1, [2]]", "remove", path=[0, 1, 0]) == b"[1, []]"
    assert (
        "line 1"
        in post(installation, "edit", 422, payload=text(source), action="source", text="{,")["detail"]
    )


def test_conversion_says_what_it_loses(installation):
    fields = decode(edited(installation, b'{"px":5.0,"qty":5}', "convert", text="rendezvous")).fields
    assert fields == [Field("px", FieldType.F64, 5.0), Field("qty", FieldType.I64, 5)]
    payload = text(encode([Field("n", FieldType.U8, 5, id=2)], "rendezvous"))
    view = post(installation, "edit", payload=payload, action="convert", text="json")["view"]
    assert view["text"] == '{"n":5}'
    assert view["notes"] == ["In converting, U8 became I64, the fields' ids were dropped."]


def test_request_gets_its_reply_or_none(installation):
    bus = installation.add_bus()
    message = {"subject": "ask", "payload": "", "reply": "_INBOX.stale"}
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(post, installation, "send", bus=bus, message=message, wait_seconds=30)
        wait_for(lambda: installation.get(f"/buses/{bus}")["received"])
        inbox = installation.get_all(f"/buses/{bus}/messages")[0]["reply"]
        installation.publish(bus, Message("_INBOX.stale", b"no"), Message(inbox, b"yes"))
        assert asking.result()["reply"]["preview"] == "yes"
        assert asking.result()["elapsed_us"] > 0
    assert post(installation, "send", bus=bus, message=message, wait_seconds=0.05)["reply"] is None


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("/editor/import?name=a.csv", "subject,text\na,Заказ принят"),
        ("/editor/text?name=a.ccl", "-- Заказ принят"),
        ("/row-files?file_name=a.csv", "word\nЗаказ принят"),
    ],
)
@pytest.mark.parametrize(("given", "used"), [("", "windows-1251"), ("cp866", "cp866")])
def test_a_route_names_the_encoding_and_takes_another(installation, path, content, given, used):
    response = installation.api.post(f"{path}&encoding={given}", content=content.encode(used))
    assert response.headers["Busboard-Encoding"] == used
    assert "Заказ принят" in str(response.json())
