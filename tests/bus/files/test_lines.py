import json
import tracemalloc
from functools import partial

import pytest

from bus.codecs import encode
from bus.fields import Field
from bus.fields import FieldType as T
from bus.files import MessageFileError, read_messages
from bus.files.lines import write_line
from bus.message import Message

LINES = '{"subject":"a","text":"Zürich"}\n{"subject":"b"}\n'
RENDEZVOUS = encode(
    [Field("n", T.U64, 2**64 - 1), Field("n", T.F64, float("nan")), Field("o", T.OPAQUE, b"\xff")],
    "rendezvous",
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "in.jsonl"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_messages(path))

    return read


def test_written_line():
    message = Message("a.b", b'{"id": 9007199254740993,\n"px":5.00}', 1, "r", (("hop", "a"), ("hop", "b")))
    assert write_line(message) == (
        b'{"subject":"a.b","reply":"r","time":"1970-01-01T00:00:00.000001+00:00",'
        b'"headers":[["hop","a"],["hop","b"]],"text":"{\\"id\\": 9007199254740993,\\n\\"px\\":5.00}",'
        b'"format":"json","fields":{"id":9007199254740993,"px":5.00}}'
    )


def test_binary_payload_is_base64_with_plain_fields():
    line = json.loads(write_line(Message("a", RENDEZVOUS)))
    assert list(line) == ["subject", "base64", "format", "fields"]
    assert line["fields"] == {"n": [2**64 - 1, "NaN"], "o": "/w=="}


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        bytes.fromhex("0080C328FF"),
        b"a\0\r\n",
        "a\u2028\x85b".encode(),
        b"\xef\xbb\xbf[1]",
        b"{",
        RENDEZVOUS,
    ],
)
def test_message_comes_back_from_one_line(payload, read):
    message = Message("a.b", payload, 1_700_000_000_123_456, "r", (("hop", "a"), ("hop", "b")))
    line = write_line(message)
    assert len(line.decode().splitlines()) == 1
    assert read(line) == [message]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"subject":"a","fields":{"px":5.0, "n":1e3,"px":5}}', Message("a", b'{"px":5.0, "n":1e3,"px":5}')),
        ('{"subject":"a","text":"","fields":{"a":1}}', Message("a")),
        ('{"Subject":"a","TEXT":"x","reply":null,"time":null,"headers":null}', Message("a", b"x")),
        ('{"subject":"a","text":"x","base64":"eA=="}', Message("a", b"x")),
        ('{"subject":"a","base64":"-_8"}', Message("a", b"\xfb\xff")),
        ('{"subject":"a","headers":{"k":"v"}}', Message("a", headers=(("k", "v"),))),
        ('{"subject":"a","time":"1970-01-01 09:00:01+09:00"}', Message("a", time_us=1_000_000)),
    ],
)
def test_line_as_typed(line, expected, read):
    assert read(line) == [expected]


@pytest.mark.parametrize(
    "content",
    [
        *(LINES.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        *(LINES.replace("\n", ending) for ending in ("\r\n", "\r", "\n \n\n", "\n\ufeff")),
        LINES.rstrip(),
    ],
)
def test_file_as_saved(content, read):
    assert read(content) == [Message("a", "Zürich".encode()), Message("b")]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"subject,text", "'subject,text' is not a JSON object"),
        (b'[{"subject":"a"}', "ends before its array"),
        (b'{"text":"x"}', '"subject" is missing'),
        (b'{"subject":5}', '"subject" is 5; write it as a string'),
        (b'{"subject":"a","txet":"x"}', "'txet' is not known; did you mean \"text\""),
        (b'{"subject":"a","Subject":"b"}', "twice"),
        (b'{"subject":"a","text":{"a":1}}', 'put JSON under "fields"'),
        (b'{"subject":"a","text":"y","base64":"eA=="}', "different payloads"),
        (b'{"subject":"a","base64":"a!"}', "'a!', which is not Base64"),
        (b'{"subject":"a","headers":[["k"]]}', "pairs of strings"),
        (b'{"subject":"a","time":"2026-03-08T15:04"}', "names no time zone"),
        (b'{"subject":"a","time":"0001-01-01T00:00+09:00"}', "outside the years"),
        (b'{"subject":"a","text":"\xfc"}', "byte FC in column 24 is not UTF-8"),
        pytest.param(b'{"fields":' + b"[" * 100_000, "is not JSON", id="deep"),
    ],
)
def test_mistake_names_file_line_and_fix(line, reason, read):
    with pytest.raises(MessageFileError, match=rf"in\.jsonl, line 3: .*{reason}"):
        read(b'{"subject":"a"}\n\n' + line)


@pytest.mark.parametrize("part", [1, 2, 3, 1000])
@pytest.mark.parametrize("indent", [None, 0, 2])
def test_arrays_and_indented_objects(read, monkeypatch, part, indent):
    monkeypatch.setattr("bus.files.lines.PART_CHARACTERS", part)
    objects = [{"subject": "a", "text": '}"\\{'}, {"subject": "b", "fields": {"x": [{}, {"y": 1}]}}]
    expected = [Message("a", b'}"\\{'), Message("b", b'{"x":[{},{"y":1}]}')]
    spell = partial(json.dumps, indent=indent, separators=(",", ":"))
    assert read(spell(objects)) == read("\n".join(map(spell, objects))) == expected


def test_an_array_is_not_in_memory_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("bus.files.lines.PART_CHARACTERS", 10_000)
    (path := tmp_path / "in.json").write_text(json.dumps([{"subject": "a", "text": "x" * 5000}] * 1000))
    messages = read_messages(path)
    next(messages)
    tracemalloc.start()
    count = sum(1 for _ in messages)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 500_000) == (999, True)


def test_limits(read, monkeypatch):
    monkeypatch.setattr("bus.files.base.MAX_MESSAGE_BYTES", 4)
    assert read('{"subject":"a","text":"four"}') == [Message("a", b"four")]
    for text in ("five!", "x" * 100):
        with pytest.raises(MessageFileError, match=r"line 1: .*BUSBOARD_MAX_MESSAGE_BYTES"):
            read(f'{{"subject":"a","text":"{text}"}}')


def test_only_escapes_let_a_line_be_far_longer_than_a_message(read, monkeypatch):
    monkeypatch.setattr("bus.files.lines._MAX_UNESCAPED_CHARACTERS", 40)
    monkeypatch.setattr("bus.files.lines.MAX_LINE_CHARACTERS", 100)
    line = '{"subject":"a","text":"%s"}\n'
    assert read(line % (r"\u0001" * 10) * 2) == [Message("a", b"\x01" * 10)] * 2
    for text in ("x" * 30, r"\u0001" * 20):
        with pytest.raises(MessageFileError, match="line 1: the line is too long"):
            read(line % text)


def test_messages_before_a_mistake_are_streamed(tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text('{"subject":"a"}\nbroken')
    assert next(read_messages(path)) == Message("a")


def test_missing_file(tmp_path):
    with pytest.raises(MessageFileError, match=r"absent\.jsonl cannot be read: No such file"):
        list(read_messages(tmp_path / "absent.jsonl"))
