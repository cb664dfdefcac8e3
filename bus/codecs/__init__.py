"""Payload formats, detected per message. See docs/formats.md."""

from bus.codecs.base import CodecError
from bus.codecs.registry import (
    EMPTY,
    FORMATS,
    Decoded,
    Preview,
    decode,
    detect,
    encode,
    preview,
    search_text,
    to_text,
    values,
)

__all__ = [
    "EMPTY",
    "FORMATS",
    "CodecError",
    "Decoded",
    "Preview",
    "decode",
    "detect",
    "encode",
    "preview",
    "search_text",
    "to_text",
    "values",
]
