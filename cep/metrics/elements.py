"""XML as elements that know their lines. Namespaces, letter case, hyphens and wrapper elements do not matter."""

import codecs
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar
from xml.parsers import expat

from bus.limits import MAX_NESTING, MIB, size_text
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


def xml_text(data: bytes) -> str:
    """Editors save in UTF-8, UTF-16 or a code page, whatever the declaration says."""
    _check_size(len(data))
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""", data)
    for encoding in ("utf-8-sig", declared[1].decode() if declared else "cp1252"):
        with suppress(UnicodeError, LookupError):
            return data.decode(encoding)
    return data.decode("cp1252", "replace")


def _check_size(size: int) -> None:
    if size > MAX_SCHEMA_BYTES:
        raise SchemaError(f"the schema is larger than {size_text(MAX_SCHEMA_BYTES)}; split it into several")


def parse_elements(text: str) -> Element:
    _check_size(len(text))
    body = text.lstrip("\ufeff \t\r\n")
    skipped_lines = text.count("\n", 0, len(text) - len(body))
    parser, path = expat.ParserCreate("utf-8"), [Element("", 0, {})]

    def refuse(problem: str) -> SchemaError:
        return SchemaError(problem, parser.CurrentLineNumber + skipped_lines)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(path) > MAX_NESTING:
            raise refuse(f"elements are nested more than {MAX_NESTING} deep; check the closing tags")
        path.append(Element(tag, parser.CurrentLineNumber + skipped_lines, attributes))
        path[-2].children.append(path[-1])

    def add_content(content: str) -> None:
        path[-1].content += content

    def entity(name: str, *rest: object) -> None:
        raise refuse(
            f"the entity {name} is declared here, and entities are not read; write its text in place"
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: path.pop()
    parser.CharacterDataHandler, parser.EntityDeclHandler = add_content, entity
    try:
        parser.Parse(body.encode(errors="replace"), True)
    except expat.ExpatError as error:
        fix = "check the tags, and write & as &amp; and < as &lt; in text"
        if error.code == expat.errors.codes[expat.errors.XML_ERROR_TAG_MISMATCH]:
            fix = f"close <{path[-1].tag}> of line {path[-1].line} first"
        problem = f"this is not valid XML: {expat.ErrorString(error.code)}; {fix}"
        raise SchemaError(problem, error.lineno + skipped_lines) from None
    return path[0].children[0]
