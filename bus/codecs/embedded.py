"""A document inside a field: JSON or XML as text, or one of any format in Base64 or as bytes."""

import binascii
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from bus.codecs import gzip, registry
from bus.codecs.base import CodecError, TooLargeError, sole_value
from bus.fields import CONTAINER_TYPES, NAMELESS, Field, FieldType, Node, children_with_paths, with_paths
from bus.limits import MAX_DECODED_BYTES, MAX_NESTING

_TEXT_START = re.compile(r'[\s\ufeff]*+[{\[<"]')
_BASE64 = re.compile(r"\s*+(?:data:[-+./=;\w]{0,100},)?([-+/\w\r\n]{7,}+)=?=?\s*+", re.ASCII)
_FROM_URL_ALPHABET = str.maketrans("-_", "+/", "\r\n")
_BINARY_FORMATS = ("msgpack", "cbor")


class Document(NamedTuple):
    format: str
    content: bytes  # inflated
    root: Field  # a MSG or a LIST


def from_base64(text: str) -> bytes | None:
    """Either alphabet, with or without padding and line breaks."""
    if not (found := _BASE64.fullmatch(text)):
        return None
    try:
        return b64decode(found[1].translate(_FROM_URL_ALPHABET) + "==")
    except binascii.Error:
        return None


def written_like(original: str, format: str, fields: list[Field]) -> str:
    """Another document in the place of the one that this text holds."""
    payload = registry.encode(fields, format)
    return payload.decode() if _TEXT_START.match(original) else b64encode(payload).decode()


class Unfolder:
    """For one message. Documents can nest and inflate, so together they get only `max_bytes`."""

    def __init__(self, max_bytes: int = MAX_DECODED_BYTES) -> None:
        self._room = max_bytes

    def content(self, value: object) -> bytes | None:
        """The bytes that might be a document. Raises TooLargeError."""
        if isinstance(value, str):
            value = value.encode(errors="replace") if _TEXT_START.match(value) else from_base64(value)
        if not isinstance(value, bytes):
            return None
        if gzip.sniff(value):
            try:
                value = gzip.inflate(value, max(self._room, 0))
            except TooLargeError:
                self._room = 0
                raise
            except CodecError:
                return None
        self._room -= len(value)
        if self._room < 0:
            raise TooLargeError("the documents in its fields are too large")
        return value

    def read(self, content: bytes) -> Document | None:
        """Raises TooLargeError."""
        if gzip.sniff(content):
            return None
        format, fields = registry.decode(content, max_inflated_bytes=self._room)
        root = sole_value(fields)
        if root is None or (root.type in CONTAINER_TYPES and root.type is not FieldType.LIST):
            root = Field(None, FieldType.MSG, fields)
        if format == "json" and root.type is FieldType.STRING:  # it was quoted twice
            inner = self.content(root.value)
            return self.read(inner) if inner else None
        if root.type not in CONTAINER_TYPES or not root.value:
            return None
        # Many a short word or id is by chance the Base64 of a binary array, or of a map with odd keys.
        if format in _BINARY_FORMATS and len(content) < 32 and not all(map(_has_plain_name, fields)):
            return None
        return Document(format, content, root)

    def unfold(self, value: object) -> Document | None:
        try:
            content = self.content(value)
            return self.read(content) if content else None
        except TooLargeError:
            return None


def _has_plain_name(field: Field) -> bool:
    return bool(field.name and field.name.isidentifier())


@lru_cache(maxsize=8)
def plain_document(value: str | bytes) -> Any:
    """What a path goes on into: a dict or a list, or None if it holds no document."""
    document = Unfolder().unfold(value)
    if document is None:
        return None
    values = registry.values(document.content)
    return values if document.root.type is FieldType.MSG else values[NAMELESS]


def walk_unfolded(fields: Sequence[Field]) -> Iterator[tuple[Node, int]]:
    """As bus.fields.walk, and on into documents. Each node comes with the number of its children."""
    unfolder, levels = Unfolder(), [with_paths(fields)]
    while levels:
        for path, field in levels[-1]:
            document = unfolder.unfold(field.value) if len(levels) < MAX_NESTING else None
            inner = document.root if document else field
            count = len(inner.value) if inner.type in CONTAINER_TYPES else 0
            yield Node(path, field, len(levels) - 1), count
            if count:
                levels.append(children_with_paths(inner, path))
                break
        else:
            levels.pop()
