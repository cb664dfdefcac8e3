"""From fields to a Rendezvous message."""

from bus.codecs.base import MISFIT_ERRORS, misfit, too_deep
from bus.codecs.rendezvous.layout import (
    FORMAT,
    MAGIC,
    MSG_CODE,
    MSGARRAY_CODE,
    read_name,
    usual_form,
    write_name,
    write_size,
)
from bus.codecs.rendezvous.scalars import CODES, read_scalar, write_scalar
from bus.fields import ITEM_TYPES, NUMBER_TYPES, AsSent, Field, FieldType
from bus.limits import MAX_NESTING

_USUAL = AsSent(FORMAT)
_ARRAY_OF = {item: array for array, item in ITEM_TYPES.items()}


def write_message(fields: list[Field], depth: int = 1) -> bytes:
    body = b"".join([_write_field(field, depth) for field in fields])
    return (len(body) + 8).to_bytes(4) + MAGIC + body


def _write_field(field: Field, depth: int) -> bytes:
    sent = field.sent if field.sent and field.sent.format == FORMAT else _USUAL
    try:
        if sent.name is not None and read_name(sent.name)[:2] == (field.name, field.id):
            block = sent.name
        else:
            block = write_name(field.name, field.id)
        code, data = _write_value(_as_array(field) if field.type is FieldType.LIST else field, sent, depth)
    except MISFIT_ERRORS as error:
        raise misfit(field, "Rendezvous", error) from None
    form = usual_form(code, len(data)) if sent.size_form is None else sent.size_form
    return b"".join((bytes([len(block)]), block, bytes([code]), write_size(len(data), form), data))


def _write_value(field: Field, sent: AsSent, depth: int) -> tuple[int, bytes]:
    code = CODES.get(field.type)
    if depth >= MAX_NESTING and (code == MSG_CODE or (code == MSGARRAY_CODE and field.value)):
        raise too_deep(f"field {field.key!r}")
    if code == MSG_CODE:
        return code, write_message(field.value, depth + 1)[4:]
    if code == MSGARRAY_CODE:
        messages = [write_message(message, depth + 1) for message in field.value]
        return code, len(messages).to_bytes(4) + b"".join(messages)
    if code is not None and sent.value is not None and _still_says(code, sent.value, field):
        return code, sent.value
    return write_scalar(field.type, field.value)


def _still_says(code: int, data: bytes, field: Field) -> bool:
    try:
        # Compared as text, so that NaN equals NaN.
        return repr(read_scalar(code, data)) == repr((field.type, field.value))
    except ValueError:
        return False


def _as_array(field: Field) -> Field:
    """The typed array for a JSON or MessagePack list."""
    kinds = {item.type for item in field.value} or {FieldType.STRING}
    items = [item.value for item in field.value]
    if len(kinds) > 1 and kinds <= NUMBER_TYPES:
        if all(isinstance(item, int) and item >= 0 for item in items):
            kinds = {FieldType.U64}
        elif all(isinstance(item, float) or float(item) == item for item in items):
            kinds = {FieldType.F64}
    if len(kinds) > 1 or not kinds <= _ARRAY_OF.keys():
        raise ValueError("an array holds numbers, strings or messages, and only one of these")
    return Field(field.name, _ARRAY_OF[kinds.pop()], items)
