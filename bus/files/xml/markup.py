"""Elements that hold any text, and checks on elements that were written by hand."""

import re
from collections.abc import Collection
from xml.etree.ElementTree import Element

from bus.files.base import MessageFileError, instead_of

# XML has no spelling for most of these, and its parsers turn a carriage return into a line feed.
_FORBIDDEN_CHARACTERS = "\0-\x08\x0b-\x1f\ufffe\uffff"
_FORBIDDEN = re.compile(f"[{_FORBIDDEN_CHARACTERS}]")
_TO_ESCAPE = re.compile(f"[\\\\{_FORBIDDEN_CHARACTERS}]")
_ESCAPE = re.compile(r"\\(\\|u(?![dD][89a-fA-F])[0-9a-fA-F]{4})?")


class ElementError(MessageFileError):
    """The text does not name the place: whoever parsed `element` knows its line."""

    def __init__(self, element: Element, text: str) -> None:
        super().__init__(text)
        self.element = element


def new_element(tag: str, attributes: dict[str, str], text: str = "") -> Element:
    if _FORBIDDEN.search(text) or _FORBIDDEN.search("".join(attributes.values())):
        attributes = {key: _escaped(value) for key, value in attributes.items()} | {"escaped": "true"}
        text = _escaped(text)
    element = Element(tag, attributes)
    element.text = text or None
    return element


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda found: "\\\\" if found[0] == "\\" else f"\\u{ord(found[0]):04X}", text)


def _unescaped(element: Element, text: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[1] is None:
            shown = text[found.start() : found.start() + 6]
            raise ElementError(element, f"{shown} is not an escape; write \\\\ or a code such as \\u001B")
        return "\\" if found[1] == "\\" else chr(int(found[1][1:], 16))

    escaped = element.get("escaped", "false")
    if escaped not in ("true", "false"):
        raise ElementError(element, f"escaped is {escaped[:60]!r}; write true or false")
    return _ESCAPE.sub(character, text) if escaped == "true" else text


def attributes_of(element: Element, known: Collection[str]) -> dict[str, str]:
    for key in element.attrib:
        if key not in known and key != "escaped" and not key.startswith(("xmlns", "xsi:", "xml:")):
            fix = instead_of(key, known) if known else "remove it"
            raise ElementError(element, f"<{element.tag}> has no attribute {key[:60]!r}; {fix}")
    if "escaped" not in element.attrib:
        return element.attrib
    return {key: _unescaped(element, value) for key, value in element.attrib.items()}


def text_of(element: Element) -> str:
    if len(element):
        raise ElementError(
            element[0],
            f"this <{element.tag}> holds text, not <{element[0].tag[:60]}>; "
            'write < as &lt; or use CDATA, or give a field that holds fields type="MSG"',
        )
    return _unescaped(element, element.text or "")


def children_of(element: Element, *tags: str) -> list[Element]:
    for place, text in [(element, element.text), *((child, child.tail) for child in element)]:
        if text and not text.isspace():
            raise ElementError(
                place,
                f"the text {text.strip()[:60]!r} is loose in <{element.tag}>; put it in <{'> or <'.join(tags)}>",
            )
    for child in element:
        if child.tag not in tags:
            raise ElementError(
                child, f"this <{element.tag}> cannot hold <{child.tag[:60]}>; {instead_of(child.tag, tags)}"
            )
    return list(element)
