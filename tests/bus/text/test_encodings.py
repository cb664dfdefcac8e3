import io
import tracemalloc

import pytest

from bus.errors import BusboardError
from bus.files import read_file
from bus.text.encodings import UNICODE, Charset, TextFile, decode_text
from cep.row_files import Conventions, RowFile

WORDS = {
    "cp1252": "Jürgen Müller zahlt 5 € für die Größe",
    "cp1251": "Заказ принят в Москве",
    "cp1250": "Zażółć gęślą jaźń",
    "shift_jis": "注文を受け付けました",
    **dict.fromkeys(
        ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"), "Łódź, Москва, 東京"
    ),
}
LAYOUTS = {
    "a.csv": "subject;text\r\na;{}\r\n",
    "piped": "subject;text\r\na;{}\r\n",
    "a.xml": '<?xml version="1.0" encoding="{encoding}"?>'
    '<messages><message subject="a"><text>{}</text></message></messages>',
}


def payloads(data, name, charset=None):
    return [message.payload.decode() for message in read_file(io.BytesIO(data), name, charset)]


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("encoding", WORDS)
def test_a_message_file_is_read_in_its_own_encoding(encoding, name):
    data = LAYOUTS[name].format(WORDS[encoding], encoding=encoding).encode(encoding)
    assert payloads(data, name) == [WORDS[encoding]]


@pytest.mark.parametrize("encoding", WORDS)
def test_so_is_a_file_of_rows(encoding):
    data = f"id;{WORDS[encoding]}\n1;2\n".encode(encoding)
    assert RowFile(io.BytesIO(data), "a.csv", ["id"], Conventions()).names == ["id", WORDS[encoding]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251", "cp1252", "shift_jis"])
@pytest.mark.parametrize("start", [2**16 - 1, 2**17 - 1, 1_000_000])
def test_the_first_letters_may_come_late(encoding, start):
    text = ("12,ab\n" * start)[:start] + WORDS[encoding]
    assert decode_text(text.encode(encoding), "a")[start:] == WORDS[encoding]


@pytest.mark.parametrize(
    "text",
    ["東" * 300_000, ("a" * (2**16 - 1) + "東") + ("a" * (2**16 - 3) + "東") * 12],
    ids=["dense", "sparse"],
)
def test_a_letter_may_straddle_the_end_of_the_sample(text):
    assert decode_text(text.encode(), "a") == text


@pytest.mark.parametrize(
    "text", ["", "a\x1a", "\x1b[0m\x01\x02", "+AGE-x +ZeVnLIqe-", "~{ab~}", "ID3,b\n1,2"]
)
def test_ascii_is_never_taken_for_anything_else(text):
    assert decode_text(text.encode(), "a") == text


@pytest.mark.parametrize(
    ("declared", "encoding", "word"),
    [
        ("UTF-16", "ascii", "plain"),
        ("UTF-16", "utf-8", "é"),
        ("ISO-8859-1", "utf-8", "é"),
        ("UTF-8", "cp1252", "Müller"),
        ("ISO-8859-2", "iso8859-2", "Dvořák, Šťastný"),
        ("ISO-8859-15", "iso8859-15", "5 €"),
        ("Shift_JIS", "shift_jis", "東"),
    ],
)
def test_an_xml_declaration_counts_unless_the_bytes_belie_it(declared, encoding, word):
    assert payloads(LAYOUTS["a.xml"].format(word, encoding=declared).encode(encoding), "a.xml") == [word]


def test_a_big_file_is_not_held_in_memory():
    file = io.BytesIO((b"x" * 999 + b"\n") * 20_000 + "é".encode())
    decode_text("é".encode(), "loads the library's tables")
    tracemalloc.start()
    count = sum(1 for _ in TextFile(file, "a").lines())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 20_001
    assert peak < 4_000_000


def test_an_encoding_other_than_unicode_is_noted_once():
    notes = []
    charset = Charset(note=notes.append)
    for encoding in ("utf-8", "utf-16", "cp1251", "cp1251"):
        decode_text(WORDS["cp1251"].encode(encoding), "a.csv", charset)
    assert charset.used == "windows-1251"
    assert notes == ["a.csv was read as windows-1251; if letters look wrong, name its encoding"]


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "subject,text\na,Да"), ("a.jsonl", '{"subject":"a","text":"Да"}')]
)
def test_the_user_has_the_last_word(name, text):
    assert payloads(text.encode("cp866"), name, Charset(" CP866")) == ["Да"]


def test_a_format_that_must_be_unicode_is_not_guessed_at():
    with pytest.raises(
        BusboardError, match=r"a, line 2: the byte FC in column 5 is not UTF-8; .* name its encoding"
    ):
        decode_text("a: 1\nb: Müller".encode("cp1252"), "a", None, UNICODE)


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "a\0", "idna", "punycode", "undefined"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(BusboardError, match="there is no encoding"):
        Charset(name)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "shift_jis", "ascii", "utf-7", "unicode_escape"])
def test_a_wrong_encoding_is_a_mistake_with_a_line(encoding):
    with pytest.raises(BusboardError, match=f"a, line 1: .* is not {encoding.upper()}"):
        decode_text(b"a\\x\x81 ", "a", Charset(encoding))
