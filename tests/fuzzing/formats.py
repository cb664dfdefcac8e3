"""Fuzz targets for payloads and files of messages."""

import gzip
import io
import zipfile
from contextlib import suppress
from functools import partial

from bus import codecs
from bus.codecs.protobuf import DescriptorSet
from bus.errors import BusboardError
from bus.fields import field_text, walk
from bus.files import FORMATS, read_file, write_file
from bus.message import Message
from tests.support.protobuf import SHOP, without

_ORDER = DescriptorSet(SHOP).message_type("shop.Order")
_JSON = [
    b'{"a":1,"b":[1.50,-0,1e3,null],"c":{"d":"\\u00e9\\n","d":true},"e":9007199254740993}',
    b'[{"a":[[]]},"x"]',
]
_XML = [
    b'<?xml version="1.0" encoding="UTF-8"?><o id="1" xmlns:n="urn:n"><n:a>1</n:a><b>x&amp;<![CDATA[y]]></b></o>',
    b"<a>text<b/><b>2.5</b><!-- c --></a>",
]
_MSGPACK = [
    b"\x84\xa1a\x01\xa1b\x92\xcb?\xf8\0\0\0\0\0\0\xc0\xa1c\xc4\x02\0\xff\xa1t\xd6\xff\0\0\0\x01",
    b"\x82\x01\xd4\x05x\xa1m\x81\xa1n\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
]
_PROTOBUF = [b"\x08\x01\x12\x02ab\x1a\x04\x0a\x02cd\x21\0\0\0\0\0\0\xf8?\x2a\x02\x01\x02"]


def _read_payload(formats, payload, schema=None):
    codecs.detect(payload, schema)
    codecs.preview(payload, 50, schema).text.encode()
    with suppress(codecs.TooLargeError):
        codecs.values(payload, None, schema)
        codecs.values(payload, frozenset({"a", "id"}), schema)
        codecs.search_text(payload, schema)
    for format in (None, *formats):
        with suppress(codecs.CodecError):
            fields = codecs.decode(payload, format, schema).fields
            for node in walk(fields):
                field_text(node.field)
            codecs.to_text(payload, format, schema).encode()
            for other in codecs.FORMATS:
                with suppress(codecs.CodecError):
                    codecs.encode(fields, other)


def descriptors(data):
    with suppress(BusboardError):
        _read_payload(["protobuf"], _PROTOBUF[0], DescriptorSet(data).message_type("Order"))


def _written(extension, messages):
    file = io.BytesIO()
    write_file(file, f"a.{extension}", messages, lambda note: None)
    return file.getvalue()


def _read_file(extension, data):
    for name in (f"a.{extension}", "unnamed"):
        with suppress(BusboardError):
            messages = list(read_file(io.BytesIO(data), name))
            for other in FORMATS:
                with suppress(BusboardError):
                    _written(other, messages)


def bundle(data):
    _read_file("rbz", data)
    # A changed record would be refused for its checksum.
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packing:
        packing.writestr("0", data)
    _read_file("rbz", archive.getvalue())


def _files(extension):
    typed = codecs.encode(codecs.decode(_MSGPACK[0].replace(b"\xc0", b"\x01")).fields, "rendezvous")
    messages = [
        Message("a.b", payload, 1_800_000_000_000_001, "_INBOX.1", (("k", "v"),))
        for payload in (typed, *_JSON, _XML[0], b"plain", b"\xff\0")
    ]
    return [_written(extension, some) for some in (messages, *([each] for each in messages))]


def _bundles():
    return [*_files("rbz"), zipfile.ZipFile(io.BytesIO(_files("rbz")[1])).read("0")]


_LINE = b'{"subject":"a","format":"rendezvous","time":"2026-01-01 10:00","fields":{"a":1,"b":{"c":[1,2]}}}'

TARGETS = {
    "json": (partial(_read_payload, ["json"]), lambda: _JSON),
    "xml": (partial(_read_payload, ["xml"]), lambda: _XML),
    "msgpack": (partial(_read_payload, ["msgpack"]), lambda: _MSGPACK),
    "gzip": (
        partial(_read_payload, ["gzip+json", "text", "bytes"]),
        lambda: [b"text", *(gzip.compress(each, level, mtime=0) for each in _JSON for level in (0, 9))],
    ),
    "protobuf": (partial(_read_payload, ["protobuf"], schema=_ORDER), lambda: _PROTOBUF),
    "descriptors": (descriptors, lambda: [without("google"), without("shop")]),
    "jsonl-file": (partial(_read_file, "jsonl"), lambda: [*_files("jsonl"), _LINE]),
    "xml-file": (partial(_read_file, "xml"), partial(_files, "xml")),
    "csv-file": (partial(_read_file, "csv"), partial(_files, "csv")),
    "rbz-file": (bundle, _bundles),
}
