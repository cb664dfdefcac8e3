"""A label belongs to one delivery. With it, a message that is sent anew would be dropped as a repeat."""

from msgspec.structs import replace

from bus.certified.settings import LABEL
from bus.codecs import CodecError, decode, encode
from bus.message import Message
from bus.transports import KINDS

_IN_PAYLOAD, _IN_HEADERS = LABEL.encode(), LABEL.lower()


def without_label(message: Message) -> Message:
    """Whichever kind of bus it was recorded on. One that has no label is returned itself."""
    # Where the broker drops repeats by a header of its own, the label's value is that header's name.
    if named := [value for name, value in message.headers if name.lower() == _IN_HEADERS]:
        kept = (each for each in message.headers if each[0].lower() != _IN_HEADERS and each[0] not in named)
        message = replace(message, headers=tuple(kept))
    if _IN_PAYLOAD in message.payload and (payload := _without_field(message.payload)) != message.payload:
        message = replace(message, payload=payload)
    return message


def without_labels(messages: list[Message]) -> list[Message]:
    return [without_label(each) if each.headers or _IN_PAYLOAD in each.payload else each for each in messages]


def _without_field(payload: bytes) -> bytes:
    try:
        codec, fields = decode(payload)
    except CodecError:
        return payload
    kept = [each for each in fields if each.name != LABEL]
    if len(kept) == len(fields) or codec not in ("rendezvous", "json"):
        return payload
    if len(kept) == len(fields) - 1 and fields[-1].name == LABEL:
        for format in filter(None, (kind.payload_format for kind in KINDS.values())):
            if split := format.split_text(payload, LABEL):
                return split[0]
    # An edit has moved the field, or has turned the message into JSON, which a bus of fields turns back.
    return encode(kept, codec)
