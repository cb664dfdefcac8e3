"""From a Rendezvous message to fields."""

from typing import Any

from bus.codecs.base import CodecError, Names, head, too_deep
from bus.codecs.rendezvous.layout import (
    FORMAT,
    MAGIC,
    MSG_CODE,
    MSGARRAY_CODE,
    STRING_CODE,
    STRINGARRAY_CODE,
    SUBJECT_CODE,
    XML_CODE,
    named_spans,
    read_name,
    read_text,
    spans,
    usual_form,
)
from bus.codecs.rendezvous.scalars import (
    ITEM_SIZES,
    NUMBER_READERS,
    inflate,
    inflated_size,
    read_scalar,
    write_scalar,
)
from bus.fields import NAMELESS, AsSent, Field, FieldType, gather, hex_text, plain_value, shortest_single
from bus.limits import MAX_MESSAGE_BYTES, MAX_NESTING
from bus.text.sizes import size_text

# Looking a member up on its enum costs as much as reading a field.
_STRING, _F32 = FieldType.STRING, FieldType.F32


class Reader:
    def __init__(self, payload: bytes, max_inflated_bytes: int) -> None:
        self.payload = payload
        self.max_inflated_bytes = max_inflated_bytes
        self.inflated_bytes = 0
        self.fields_left = len(payload)

    def read(self) -> list[Field]:
        size = len(self.payload)
        if size < 8:
            raise CodecError(f"offset {size}: the payload ends inside the 8 bytes that start a message")
        announced = int.from_bytes(self.payload[:4])
        if announced != size and self.payload[4:8] == MAGIC:
            raise CodecError(f"offset 0: the message announces {announced} bytes, but has {size}")
        return self._message(4, size, 1)

    def values(self, names: Names) -> dict[str, Any]:
        """For a payload whose first 8 bytes are known to be right."""
        payload = self.payload
        pairs = []
        wanted = spans(payload, 8, len(payload)) if names is None else named_spans(payload, names)
        for block, code, _, start, stop in wanted:
            try:
                name = read_name(block)[0]
                key = NAMELESS if name is None else name
                if names is not None and key not in names:
                    continue
                if number := NUMBER_READERS.get((code, stop - start)):
                    value = number[1](payload, start)[0]
                    if number[0] is _F32:
                        value = shortest_single(value)
                elif code == STRING_CODE:
                    value = read_text(payload[start:stop].partition(b"\0")[0])
                else:
                    value = plain_value(Field(name, *self._value(code, start, stop, 1)[:2]))
            except ValueError as error:
                raise CodecError(f"offset {start}: {error}") from None
            pairs.append((key, value))
        return gather(pairs)

    def _message(self, magic_at: int, end: int, depth: int) -> list[Field]:
        if not self.payload.startswith(MAGIC, magic_at, end):
            raise CodecError(f"offset {magic_at}: a message has the bytes {hex_text(MAGIC)} here")
        if depth > MAX_NESTING:
            raise too_deep(f"offset {magic_at}")
        fields = []
        for block, code, form, start, stop in spans(self.payload, magic_at + 4, end):
            if self.fields_left <= 0:
                break
            self.fields_left -= 1
            try:
                name, field_id, usual_name = read_name(block)
                kind, value, sent = self._value(code, start, stop, depth)
            except ValueError as error:
                raise CodecError(f"offset {start}: {error}") from None
            field = Field(name, kind, value, field_id)
            usual_size = form == usual_form(code, stop - start)
            if sent is not None or not usual_name or not usual_size:
                field.sent = AsSent(FORMAT, None if usual_name else block, None if usual_size else form, sent)
            fields.append(field)
        return fields

    def _value(self, code: int, start: int, end: int, depth: int) -> tuple[FieldType, object, bytes | None]:
        """The type, the value, and the value's bytes if writing it again would give others."""
        if number := NUMBER_READERS.get((code, end - start)):
            (value,) = number[1](self.payload, start)
            return number[0], value, None if value == value else self.payload[start:end]  # NaN has many forms
        if code == MSG_CODE:
            # A submessage's length doubles as the field's size.
            return FieldType.MSG, self._message(start, end, depth + 1), None
        if code == MSGARRAY_CODE:
            return FieldType.MSGARRAY, self._messages(start, end, depth + 1), None
        if code == XML_CODE:
            self._allow_inflating(inflated_size(self.payload[start : min(end, start + 5)])[0])
        return self._scalar(code, start, end)

    def _scalar(self, code: int, start: int, end: int) -> tuple[FieldType, object, bytes | None]:
        data = self.payload[start:end]
        if code == STRING_CODE:
            text = read_text(data.partition(b"\0")[0])
            return _STRING, text, None if text.encode() + b"\0" == data else data
        kind, value = read_scalar(code, data)
        try:
            usual = code != XML_CODE and write_scalar(kind, value)[1] == data
        except ValueError:
            usual = False
        return kind, value, None if usual else data

    def _messages(self, start: int, end: int, depth: int) -> list[list[Field]]:
        messages: list[list[Field]] = []
        position = start + 4
        while position < end:
            if self.fields_left <= 0:
                return messages
            self.fields_left -= 1
            stop = position + int.from_bytes(self.payload[position : position + 4])
            if stop > end:
                raise CodecError(f"offset {position}: the message does not fit in its array")
            messages.append(self._message(position + 4, stop, depth))
            position = stop
        if position > end or len(messages) != int.from_bytes(self.payload[start : start + 4]):
            raise ValueError("the array does not have the number of messages that it announces")
        return messages

    def _allow_inflating(self, size: int) -> None:
        self.inflated_bytes += size
        if self.inflated_bytes > self.max_inflated_bytes:
            raise ValueError(
                f"its XML would inflate to {size_text(self.inflated_bytes)}, "
                f"past the limit of {size_text(self.max_inflated_bytes)}"
            )


class PreviewReader(Reader):
    """Reads only the first fields, and of a long value only enough to fill so many characters."""

    def __init__(self, payload: bytes, *, characters: int, fields: int) -> None:
        super().__init__(payload, MAX_MESSAGE_BYTES)
        self.fields_left = fields
        self.characters = characters

    def _scalar(self, code: int, start: int, end: int) -> tuple[FieldType, object, bytes | None]:
        payload, enough = self.payload, 8 * (self.characters + 16)
        if code == STRING_CODE:
            return _STRING, read_text(head(payload, self.characters, start, end).partition(b"\0")[0]), None
        if code == XML_CODE:
            data = payload[start : min(end, start + 2 * enough + 1024)]
            whole = len(data) == end - start and inflated_size(data)[0] <= enough
            document = inflate(data, None if whole else enough)
            return FieldType.XML, read_text(head(document, self.characters)), None
        # A subject is short or else damaged, and an array that ends inside an item is refused unread.
        if end - start <= enough or code == SUBJECT_CODE or (end - start) % ITEM_SIZES.get(code, 1):
            return *read_scalar(code, payload[start:end]), None
        if code == STRINGARRAY_CODE:
            strings = head(payload, self.characters, start + 4, end).split(b"\0")
            return FieldType.STRINGARRAY, [read_text(string) for string in strings], None
        return *read_scalar(code, payload[start : start + enough]), None
