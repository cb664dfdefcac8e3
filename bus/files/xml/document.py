"""A file of <message> elements, of which one at a time is in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO
from xml.etree.ElementTree import Element, TreeBuilder, indent, tostring

from bus.errors import BusboardError
from bus.files.base import Losses, MessageFileError, too_large
from bus.files.xml.elements import MAX_ELEMENTS, from_element, to_element
from bus.files.xml.markup import ElementError
from bus.limits import KIB, MAX_DECODED_BYTES, MAX_MESSAGE_BYTES, MIB
from bus.message import Message
from bus.text.encodings import XML_ENCODINGS, Charset, TextError, TextFile
from bus.text.sizes import size_text
from bus.text.xml import Doctype, MalformedError, XmlReader

# Version 2 added attributes to <message>.
VERSION = "2"
_ROOT = f'<messages version="{VERSION}">'

# An escape spells a byte with six characters.
_MAX_MESSAGE_CHARACTERS = 8 * MAX_MESSAGE_BYTES
# The parser holds a tag or a comment whole, and reads it anew with each block.
_MAX_TAG_CHARACTERS = 2 * MAX_DECODED_BYTES + MIB


def write_document(messages: Iterable[Message], losses: Losses) -> Iterator[bytes]:
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{_ROOT}\n'.encode()
    for message in messages:
        element = to_element(message)
        indent(element, level=1)
        yield f"  {tostring(element, 'unicode')}\n".encode()
    yield b"</messages>\n"


def read_document(file: BinaryIO, name: str, charset: Charset | None = None) -> Iterator[Message]:
    reader = _Reader()
    blocks = TextFile(file, name, charset, XML_ENCODINGS).blocks(
        lambda: max(64 * KIB, reader.unparsed_characters)
    )
    try:
        for block in chain(blocks, [""]):
            reader.feed(block)
            yield from reader.messages
            reader.messages.clear()
    except BusboardError as error:
        yield from reader.messages
        column = f", column {error.column}" if isinstance(error, MalformedError) else ""
        line = error.line if isinstance(error, TextError) else reader.xml.line
        raise MessageFileError(f"{name}, line {line}{column}: {error}") from None


class _Reader:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.unparsed_characters = 0
        self.xml = XmlReader(self._start, self._end, self._text, Doctype.REFUSED)
        self._depth = self._characters = 0
        self._builder = TreeBuilder()
        self._lines: dict[Element, int] = {}

    def feed(self, block: str) -> None:
        """An empty block ends the file."""
        self.unparsed_characters += len(block)
        try:
            self.xml.feed(block, is_last=not block)
        except ElementError as error:
            raise TextError(str(error), self._lines[error.element]) from None
        except MalformedError as error:
            if block:
                raise
            raise TextError(
                "the file ends before </messages>; close each element, or copy it again", error.line
            ) from None
        if self.unparsed_characters > _MAX_TAG_CHARACTERS:
            raise MessageFileError(
                f"a tag or a comment is longer than {size_text(_MAX_TAG_CHARACTERS)}; shorten it"
            )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth == 1:
            _check_root(tag, attributes.get("version", VERSION))
            return
        if self._depth == 2:
            if tag != "message":
                raise MessageFileError(f"<messages> cannot hold <{tag[:60]}>; write <message>")
            self._builder, self._lines, self._characters = TreeBuilder(), {}, 0
        if len(self._lines) >= MAX_ELEMENTS:
            raise MessageFileError(
                f"the message has more than {MAX_ELEMENTS:,} elements; shorten it or raise BUSBOARD_MAX_DECODED_BYTES"
            )
        self._count(len("".join(attributes)) + len("".join(attributes.values())))
        self._lines[self._builder.start(tag, attributes)] = self.xml.line

    def _text(self, text: str) -> None:
        if self._depth > 1:
            self._count(len(text))
            self._builder.data(text)
        elif text.isspace():
            self.unparsed_characters = 0
        else:
            raise MessageFileError(f"the text {text.strip()[:60]!r} is outside any <message>; remove it")

    def _count(self, characters: int) -> None:
        self.unparsed_characters = 0
        self._characters += characters
        if self._characters > _MAX_MESSAGE_CHARACTERS:
            raise too_large("the element is too long for a message within")

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._depth:
            element = self._builder.end(tag)
            if self._depth == 1:
                self.messages.append(from_element(element))


def _check_root(tag: str, version: str) -> None:
    if tag != "messages":
        raise MessageFileError(
            f"the root element is <{tag[:60]}>, so this is no file of messages; those begin with {_ROOT}"
        )
    if version.strip() not in ("1", VERSION):
        raise MessageFileError(
            f"the file has version {version[:60]!r}, and this Busboard reads up to {VERSION}; upgrade it"
        )
