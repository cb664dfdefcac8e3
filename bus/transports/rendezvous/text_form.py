"""What tibrvlisten and tibrvsend print. The form for booleans, arrays and submessages is not public."""

from collections.abc import Sequence

from bus.codecs import decode
from bus.fields import (
    ARRAY_TYPES,
    BYTES_TYPES,
    FLOAT_TYPES,
    Field,
    FieldType,
    children,
    field_text,
    plain_value,
)
from bus.message import Message
from bus.times import to_datetime


def _utc(time_us: int) -> str:
    return f"{to_datetime(time_us):%Y-%m-%d %H:%M:%S.%f}000Z"


def _value(field: Field) -> str:
    kind = field.type
    if kind is FieldType.MSG:
        return message_form(field.value)
    if kind in ARRAY_TYPES:
        return f"[{' '.join(map(_value, children(field)))}]"
    if kind in (FieldType.STRING, FieldType.SUBJECT):
        return f'"{field.value}"'
    if kind in FLOAT_TYPES:
        return f"{field.value:f}"
    if kind in BYTES_TYPES:
        return f"[{len(plain_value(field))} opaque bytes]"
    if kind is FieldType.XML:
        return f"[XML document: {len(field.value.encode())} bytes]"
    return _utc(field.value) if kind is FieldType.DATETIME and plain_value(field) else field_text(field)


def message_form(fields: Sequence[Field]) -> str:
    return "{" + " ".join(f"{field.name or ''}={_value(field)}" for field in fields) + "}"


def listener_line(message: Message) -> str:
    local = to_datetime(message.time_us).astimezone()
    reply = f"reply={message.reply}, " if message.reply else ""
    form = message_form(decode(message.payload).fields)
    return f"{local:%Y-%m-%d %H:%M:%S} ({_utc(message.time_us)}): subject={message.subject}, {reply}message={form}"


def listening_line(subject: str) -> str:
    return f"tibrvlisten: Listening to subject {subject}"


def sender_line(subject: str, text: str) -> str:
    return f'Publishing: subject={subject} "{text}"'
