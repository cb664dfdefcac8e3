"""Fuzz targets for the Rendezvous codec and framing."""

import json
import zlib
from contextlib import suppress
from itertools import cycle
from pathlib import Path

from bus.codecs import CodecError, rendezvous
from bus.codecs.rendezvous.layout import MAGIC
from bus.fields import field_text, plain_values, walk
from bus.transports.base import TransportError
from bus.transports.rendezvous.daemon.peer import HangUp, Peer
from tests.support.brokers.transcript import CONNECTIONS, FROM_CLIENT, FROM_DAEMON, new_session, sent

NOW_US = 1_800_000_000_000_000
# A stream's input starts with the sizes of the chunks in which the rest arrives.
_SIZES = 4
_VECTORS = Path(__file__).parents[1] / "bus" / "codecs" / "vectors.json"


def codec(data):
    _read_message(data)
    # Nearly every change of size would be refused at the first four bytes.
    _read_message((len(data[8:]) + 8).to_bytes(4) + MAGIC + data[8:])


def _read_message(payload):
    if rendezvous.sniff(payload):
        for glance in (
            rendezvous.check,
            lambda payload: rendezvous.preview(payload, 3),
            lambda payload: rendezvous.values(payload, frozenset({"DATA", "a", "v1"})),
            lambda payload: rendezvous.values(payload, None),
        ):
            with suppress(CodecError):
                glance(payload)
    try:
        fields = rendezvous.decode(payload)
    except CodecError:
        return
    assert rendezvous.encode(fields) == payload
    rendezvous.check(payload)
    rendezvous.search_text(payload)
    for text in (rendezvous.preview(payload, 200), rendezvous.to_text(payload)):
        text.encode()
    for node in walk(fields):
        field_text(node.field)
    # Compared as text, so that NaN equals NaN.
    plain = plain_values(fields)
    assert repr(rendezvous.values(payload, None)) == repr(plain)
    for name in list(plain)[-2:]:
        assert repr(rendezvous.values(payload, frozenset({name}))[name]) == repr(plain[name])


def _chunks(data):
    position = _SIZES
    for size in cycle(data[:_SIZES]):
        if position >= len(data):
            return
        yield data[position : position + size + 1]
        position += size + 1


def session(data):
    assert _client_hears(_chunks(data)) == _client_hears([data[_SIZES:]])


def _client_hears(chunks):
    client, messages = new_session("subscriber"), []
    try:
        for chunk in chunks:
            client.receive(chunk, NOW_US, messages)
    except TransportError:
        return messages
    return messages, client.malformed, client.take_outgoing()


def peer(data):
    assert _daemon_says(_chunks(data)) == _daemon_says([data[_SIZES:]])


def _daemon_says(chunks):
    said, complaints = [], []
    connection = Peer({}, said.append, complaints.append)
    with suppress(HangUp):
        for chunk in chunks:
            connection.receive(chunk, NOW_US)
    connection.close(NOW_US)
    return said


def _messages():
    vectors = [bytes.fromhex(vector["hex"]) for vector in json.loads(_VECTORS.read_text())]
    # Chance would never write a zlib stream.
    xml = b"\x04" + zlib.compress(b"<a/>")
    field = b"\x02x\0\x2f" + bytes([len(xml)]) + xml
    return [*vectors, (len(field) + 8).to_bytes(4) + MAGIC + field]


def _streams(direction):
    """Each recorded connection, and then one followed by each small message."""
    endings = [message for message in _messages() if len(message) < 100]
    streams = [sent(name, direction) for name in CONNECTIONS]
    streams += [sent("subscriber", direction) + ending for ending in endings]
    return [b"\x00\x06\x40\xff" + stream for stream in streams]


TARGETS = {
    "codec": (codec, _messages),
    "session": (session, lambda: _streams(FROM_DAEMON)),
    "peer": (peer, lambda: _streams(FROM_CLIENT)),
}
