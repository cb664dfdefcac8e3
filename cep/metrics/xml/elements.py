"""XML as elements that know their lines. Namespaces, letter case, hyphens and wrapper elements do not matter."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar
from xml.etree import ElementTree

from bus.limits import MAX_NESTING, MIB
from bus.text.encodings import XML_ENCODINGS, Charset, TextError, decode_text
from bus.text.sizes import size_text
from bus.text.xml import Doctype, read_tree
from cep.ccl.errors import unknown
from cep.metrics.schema import SchemaError

MAX_SCHEMA_BYTES = MIB

E = TypeVar("E", bound=StrEnum)

_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_WRAPPERS = {
    *("attributes", "dimensions", "timedimensions", "dimensionrefs", "measurements", "measurementrefs"),
    *("cubes", "hierarchies", "dimensionhierarchies", "functionparams", "properties", "retentionpolicies"),
}
_SYNONYMS = {
    "dimensionref": "dimension",
    "measurementref": "measurement",
    "dimensionhierarchy": "hierarchy",
    "dependencies": "depends",
    **dict.fromkeys(
        ("excluded", "excludes", "excludemeasurement", "excludemeasurements", "excludedmeasurements"),
        "exclude",
    ),
}


def _plain(name: str) -> str:
    plain = re.sub("[-_]", "", name.rpartition(":")[2]).lower()
    return _SYNONYMS.get(plain, plain)


@dataclass
class Element:
    """It remembers what was asked for, so that `finish` can refuse a misspelling."""

    tag: str
    line: int
    attributes: dict[str, str]
    children: list["Element"] = field(default_factory=list)
    content: str = ""
    _asked: dict[str, str] = field(default_factory=dict)
    _asked_tags: dict[str, str] = field(default_factory=dict)

    def error(self, problem: str) -> SchemaError:
        name = self.attributes.get("name") or self.attributes.get("ref")
        return SchemaError(f"<{self.tag}>{f' {name[:80]!r}' if name else ''}: {problem}", self.line)

    def text(self, name: str, default: str | None = None) -> str:
        self._asked[_plain(name)] = name
        found = next((value for key, value in self.attributes.items() if _plain(key) == _plain(name)), "")
        if not found.strip() and default is None:
            raise self.error(f'it has no {name}; add {name}="…"')
        return found.strip() or default or ""

    def flag(self, name: str, default: bool) -> bool:
        text = self.text(name, str(default))
        if text.lower() not in _FLAGS:
            raise self.error(f"{name} is {text[:60]!r}; write true or false")
        return _FLAGS[text.lower()]

    def number(self, name: str, least: int, most: int, default: int | None = None) -> int:
        text = self.text(name, None if default is None else str(default))
        if not re.fullmatch(r"[+-]?[0-9]{1,18}", text) or not least <= int(text) <= most:
            raise self.error(f"{name} is {text[:60]!r}; write a whole number from {least} to {most}")
        return int(text)

    def choice(self, name: str, choices: type[E], synonyms: dict[str, str] | None = None) -> E:
        text = self.text(name)
        for word in (text.upper(), text.upper().removesuffix("S")):
            with suppress(ValueError):
                return choices((synonyms or {}).get(word, word))
        raise self.error(f"{name} is {text[:60]!r}; use one of {', '.join(choices)}")

    def reference(self, name: str, kind: str, known: Collection[str]) -> str:
        return self.known(self.text(name), kind, known)

    def known(self, word: str, kind: str, known: Collection[str]) -> str:
        """The name as it was declared, which may differ in letter case."""
        alike = [word] if word in known else [each for each in known if each.casefold() == word.casefold()]
        if len(alike) != 1:
            raise self.error(unknown(kind, word, known, "declare it first"))
        return alike[0]

    def _unwrapped(self) -> Iterator["Element"]:
        for child in self.children:
            yield from child._unwrapped() if _plain(child.tag) in _WRAPPERS else [child]

    def all(self, *tags: str) -> list["Element"]:
        self._asked_tags |= {_plain(tag): tag for tag in tags}
        return [child for child in self._unwrapped() if _plain(child.tag) in map(_plain, tags)]

    def is_a(self, tag: str) -> bool:
        return _plain(self.tag) == _plain(tag)

    def names(self, name: str) -> list[tuple["Element", str]]:
        """A list of references, written as an attribute or as child elements of the same name."""
        found = [(self, self.text(name, ""))]
        for child in self.all(name):
            found += [
                (each, each.text("ref", "") or each.text("name", each.content))
                for each in (child, *child._unwrapped())
            ]
        return [
            (each, word.strip()) for each, text in found for word in re.split("[,;]", text) if word.strip()
        ]

    def finish(self, *, any_attributes: bool = False) -> None:
        for name in self.attributes:
            if not (any_attributes or _plain(name) in self._asked or ":" in name or name == "xmlns"):
                raise self.error(unknown("setting", name, self._asked.values()))
        for child in self._unwrapped():
            if _plain(child.tag) not in self._asked_tags:
                problem = unknown("element", child.tag, self._asked_tags.values(), "remove it")
                raise SchemaError(f"in <{self.tag}> {problem}", child.line)


def xml_text(data: bytes, name: str, charset: Charset | None = None) -> str:
    _check_size(len(data))
    return decode_text(data, name, charset, XML_ENCODINGS)


def _check_size(size: int) -> None:
    if size > MAX_SCHEMA_BYTES:
        raise SchemaError(f"the schema is larger than {size_text(MAX_SCHEMA_BYTES)}; split it into several")


def parse_elements(text: str) -> Element:
    _check_size(len(text))
    try:
        root, lines = read_tree(text, Doctype.WITHOUT_ENTITIES)
    except TextError as error:
        raise SchemaError(str(error), error.line) from None

    def converted(node: ElementTree.Element, depth: int) -> Element:
        if depth > MAX_NESTING:
            raise SchemaError(
                f"elements are nested more than {MAX_NESTING} deep; check the closing tags", lines[node]
            )
        content = "".join([node.text or "", *(child.tail or "" for child in node)])
        return Element(
            node.tag, lines[node], node.attrib, [converted(child, depth + 1) for child in node], content
        )

    return converted(root, 1)
