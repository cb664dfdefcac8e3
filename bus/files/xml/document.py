"""A file of <message> elements, of which one at a time is in memory."""

import codecs
from collections.abc import Iterable, Iterator
from typing import BinaryIO
from xml.etree.ElementTree import Element, TreeBuilder, indent, tostring
from xml.parsers import expat

from bus.files.base import Losses, MessageFileError, too_large
from bus.files.lines import text_encoding
from bus.files.xml.elements import MAX_ELEMENTS, from_element, to_element
from bus.files.xml.markup import ElementError
from bus.limits import KIB, MAX_DECODED_BYTES, MAX_MESSAGE_BYTES, MIB, size_text
from bus.message import Message

# Version 2 added attributes to <message>.
VERSION = "2"
_ROOT = f'<messages version="{VERSION}">'

# An escape spells a byte with six characters.
_MAX_MESSAGE_CHARACTERS = 8 * MAX_MESSAGE_BYTES
# The parser holds a tag or a comment whole, and reads it anew with each block.
_MAX_TAG_BYTES = 2 * MAX_DECODED_BYTES + MIB


def write_document(messages: Iterable[Message], losses: Losses) -> Iterator[bytes]:
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{_ROOT}\n'.encode()
    for message in messages:
        element = to_element(message)
        indent(element, level=1)
        yield f"  {tostring(element, 'unicode')}\n".encode()
    yield b"</messages>\n"


def read_document(file: BinaryIO, name: str) -> Iterator[Message]:
    file.seek(0)
    reader = _Reader(_evident_encoding(file.read(4)))
    file.seek(0)
    problem, is_last = None, False
    while not is_last and problem is None:
        block = file.read(max(64 * KIB, reader.unparsed_bytes))
        is_last = not block
        problem = reader.feed(block)
        yield from reader.messages
        reader.messages.clear()
    if problem:
        raise MessageFileError(f"{name}, {problem}")


def _evident_encoding(start: bytes) -> str | None:
    """An editor that saves in another encoding leaves the declaration as it was."""
    if text_encoding(start).startswith("utf-16"):
        return "UTF-16"
    return "UTF-8" if start.startswith(codecs.BOM_UTF8) else None


class _Reader:
    def __init__(self, encoding: str | None) -> None:
        self.messages: list[Message] = []
        self.unparsed_bytes = 0
        self._depth = self._characters = 0
        self._builder = TreeBuilder()
        self._lines: dict[Element, int] = {}
        self._parser = parser = expat.ParserCreate(encoding)
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._refuse_doctype
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text

    def feed(self, block: bytes) -> str | None:
        """Returns the first mistake, with its line."""
        self.unparsed_bytes += len(block)
        try:
            self._parser.Parse(block, not block)
            if self.unparsed_bytes > _MAX_TAG_BYTES:
                raise MessageFileError(
                    f"a tag or a comment is longer than {size_text(_MAX_TAG_BYTES)}; shorten it"
                )
        except ElementError as error:
            return f"line {self._lines[error.element]}: {error}"
        except MessageFileError as error:
            return f"line {self._parser.CurrentLineNumber}: {error}"
        except expat.ExpatError as error:
            if not block:
                return f"line {error.lineno}: the file ends before </messages>; close each element, or copy it again"
            return (
                f"line {error.lineno}, column {error.offset + 1}: {expat.ErrorString(error.code)}; "
                "close each element, write & as &amp; and < as &lt;, and save the file as UTF-8"
            )
        except (ValueError, LookupError) as error:
            return f"line 1: its encoding cannot be read ({error}); save the file as UTF-8"
        return None

    def _refuse_doctype(self, *_: object) -> None:
        raise MessageFileError("a DOCTYPE is refused, since its entities could expand without end; remove it")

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
        self._count(sum(map(len, attributes)) + sum(map(len, attributes.values())))
        self._lines[self._builder.start(tag, attributes)] = self._parser.CurrentLineNumber

    def _text(self, text: str) -> None:
        if self._depth > 1:
            self._count(len(text))
            self._builder.data(text)
        elif text.isspace():
            self.unparsed_bytes = 0
        else:
            raise MessageFileError(f"the text {text.strip()[:60]!r} is outside any <message>; remove it")

    def _count(self, characters: int) -> None:
        self.unparsed_bytes = 0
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
