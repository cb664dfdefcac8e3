"""Hiding named fields. A masked message is written anew from its fields, so no other byte of it is passed on."""

import re
from collections.abc import Iterable
from contextlib import suppress

from bus.codecs import CodecError, Decoder, encode, gzip
from bus.fields import BYTES_TYPES, CONTAINER_TYPES, Field, FieldType
from bus.limits import MAX_DECODED_BYTES, MIB
from bus.message import MaskedMessage, Message

MASK = "(masked)"
# Masking decodes every field, for viewers who wait.
MAX_MASKED_BYTES = min(MIB, MAX_DECODED_BYTES)

_WITHOUT_NAMES = ("text", "bytes")
_DOCUMENT_STARTS = ("{", "[", "<", '"', "\ufeff")
_JSON_ESCAPE = re.compile(r"\\+u([0-9a-fA-F]{4})")
# Protobuf's name for a field that its schema lacks.
_UNKNOWN_NAME = re.compile(r"#[0-9]+")
# What Protobuf's Struct puts between a key and the keys inside it.
_STRUCT_STEPS = re.compile(r"\.(?:fields|struct_value|list_value|values)(?=\.)")


def _plain_name(name: str) -> str:
    """As filters know it: without XML's @ or prefix."""
    return name.removeprefix("@").rpartition(":")[2].casefold()


class Mask:
    """A name hides that field at any depth and in any letter case; `a.b` hides a `b` directly inside an `a`."""

    def __init__(self, names: Iterable[str], decoder: Decoder) -> None:
        paths = [[_plain_name(part) for part in name.split(".")] for name in names]
        self._endings = tuple(f".{'.'.join(path)}" for path in paths)
        self._words = {path[-1] for path in paths}
        self._decoder = decoder

    def __call__(self, message: Message) -> MaskedMessage:
        headers = tuple(
            (name, MASK if f".{_plain_name(name)}".endswith(self._endings) or self._embeds(value) else value)
            for name, value in message.headers
        )
        return MaskedMessage(message.subject, self._payload(message), message.time_us, message.reply, headers)

    def _payload(self, message: Message) -> bytes:
        """One whose fields cannot be told apart is hidden whole."""
        try:
            format, fields = self._decoder.decode(message, max_bytes=MAX_MASKED_BYTES)
        except CodecError:
            return MASK.encode()
        format = format.removeprefix(gzip.PREFIX)
        is_bare_value = len(fields) == 1 and fields[0].name is None and fields[0].type not in CONTAINER_TYPES
        if format not in _WITHOUT_NAMES and not is_bare_value:
            masked = self._fields(fields, "")
            # Protobuf is only read, so it becomes JSON.
            for attempt in (format, "json"):
                with suppress(CodecError):
                    return encode(masked, attempt)
        return MASK.encode()

    def _fields(self, fields: list[Field], parent: str) -> list[Field]:
        return [self._field(field, parent) for field in fields]

    def _field(self, field: Field, parent: str) -> Field:
        path = parent if parent and field.name is None else f"{parent}.{_plain_name(field.key)}"
        kind, value = field.type, field.value
        if self._names(path) or self._may_hold_one(field):
            kind, value = FieldType.STRING, MASK
        elif kind in (FieldType.MSG, FieldType.LIST):
            value = self._fields(value, path)
        elif kind is FieldType.MSGARRAY:
            value = [self._fields(each, path) for each in value]
        return Field(field.name, kind, value, field.id)

    def _names(self, path: str) -> bool:
        return path.endswith(self._endings) or (
            ".fields." in path and _STRUCT_STEPS.sub("", path).endswith(self._endings)
        )

    def _may_hold_one(self, field: Field) -> bool:
        """Bytes may be compressed, or a Protobuf message, so finding no name in them proves nothing."""
        if field.type in BYTES_TYPES or _UNKNOWN_NAME.fullmatch(field.key):
            return True
        if field.type is FieldType.STRINGARRAY:
            return any(map(self._embeds, field.value))
        return isinstance(field.value, str) and self._embeds(field.value)

    def _embeds(self, text: str) -> bool:
        """Whether it is a document in which a hidden name occurs."""
        if not text.lstrip().startswith(_DOCUMENT_STARTS):
            return False
        spelled = _JSON_ESCAPE.sub(lambda found: chr(int(found[1], 16)), text).casefold()
        return any(word in spelled for word in self._words)
