"""Reading XML. No entity is expanded, and nothing outside the text is read."""

from collections.abc import Callable
from enum import Enum, auto
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bus.text.encodings import TextError


class Doctype(Enum):
    """What a document may declare. Declarations are how a small document grows into a huge one."""

    REFUSED = auto()
    NAMED_ONLY = auto()
    WITHOUT_ENTITIES = auto()


class MalformedError(TextError):
    """`reason` is the parser's own, and `column` counts from 1."""

    def __init__(self, reason: str, fix: str, line: int, column: int) -> None:
        super().__init__(f"this is not valid XML: {reason}; {fix}", line)
        self.reason, self.column = reason, column


class XmlReader:
    """Takes text in parts, and calls back for each start tag, end tag and run of text."""

    def __init__(
        self,
        start: Callable[[str, dict[str, str]], object],
        end: Callable[[str], object],
        text: Callable[[str], object],
        doctype: Doctype,
    ) -> None:
        self._doctype = doctype
        self._has_begun, self._skipped_lines = False, 0
        # The text is decoded already, whatever its declaration says.
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text
        parser.StartDoctypeDeclHandler = self._check_doctype
        parser.EntityDeclHandler, parser.SkippedEntityHandler = self._refuse_entity, self._unknown_entity

    @property
    def line(self) -> int:
        return self._parser.CurrentLineNumber + self._skipped_lines

    def feed(self, text: str, *, is_last: bool = True) -> None:
        """Raises TextError, and whatever a callback raises."""
        if not self._has_begun:
            # The parser allows no space before the declaration.
            body = text.lstrip("\ufeff \t\r\n")
            self._skipped_lines += text.count("\n", 0, len(text) - len(body))
            self._has_begun, text = bool(body), body
        try:
            self._parser.Parse(text.encode(errors="replace"), is_last)
        except expat.ExpatError as error:
            raise MalformedError(
                expat.ErrorString(error.code),
                "close each element, and write & as &amp; and < as &lt; in text",
                error.lineno + self._skipped_lines,
                error.offset + 1,
            ) from None

    def _check_doctype(
        self, name: str, system: str | None, public: str | None, has_declarations: int
    ) -> None:
        if self._doctype is Doctype.REFUSED:
            raise TextError(
                "a DOCTYPE is refused, since its entities could expand without end; remove it", self.line
            )
        if has_declarations and self._doctype is Doctype.NAMED_ONLY:
            raise TextError("a DOCTYPE with declarations of its own is not read", self.line)

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise TextError(
            f"the entity {name} is declared here, and entities are not read; write its text in place",
            self.line,
        )

    def _unknown_entity(self, name: str, is_parameter: int) -> None:
        raise TextError(f"the entity &{name}; is not defined", self.line)


def read_tree(text: str, doctype: Doctype) -> tuple[Element, dict[Element, int]]:
    """The root, and the line of each element. Raises TextError."""
    builder, lines, unclosed = TreeBuilder(), dict[Element, int](), list[Element]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        unclosed.append(builder.start(tag, attributes))
        lines[unclosed[-1]] = reader.line

    def end(tag: str) -> None:
        builder.end(unclosed.pop().tag)

    reader = XmlReader(start, end, builder.data, doctype)
    try:
        reader.feed(text)
    except MalformedError as error:
        if error.reason != expat.errors.XML_ERROR_TAG_MISMATCH:
            raise
        fix = f"close <{unclosed[-1].tag}> of line {lines[unclosed[-1]]} first"
        raise MalformedError(error.reason, fix, error.line, error.column) from None
    return builder.close(), lines
