"""Reading YAML by what each key should hold, with errors that name the file, the line and the fix.

Values are taken as they were typed, so that a password of 0123 or a bus named `no` stays text.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from bus.errors import BusboardError
from bus.limits import MIB
from bus.text import encodings
from bus.text.encodings import CODE_PAGES, UNICODE, XML_ENCODINGS, Charset
from bus.text.sizes import size_text
from portal.core.names import NAME_PATTERN, NAME_PROBLEM, suggestion

MAX_FILE_BYTES = 4 * MIB
_MOST_LEVELS = 8
_MAX_EXPANDED_BYTES = 8 * MAX_FILE_BYTES

_ENCODINGS = {".xml": XML_ENCODINGS, ".ccl": CODE_PAGES}
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class ConfigurationError(BusboardError):
    pass


def decode_text(data: bytes, name: str, charset: Charset | None = None) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise ConfigurationError(f"{name} is larger than {size_text(MAX_FILE_BYTES)}; split it")
    return encodings.decode_text(data, name, charset, _ENCODINGS.get(Path(name).suffix.lower(), UNICODE))


def read_text(path: Path, charset: Charset | None = None) -> str:
    try:
        with path.open("rb") as file:
            return decode_text(file.read(MAX_FILE_BYTES + 1), str(path), charset)
    except OSError as error:
        raise ConfigurationError(f"{path} cannot be read: {error.strerror}; check the path") from None


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    # What the paths in it are relative to. A source that came over HTTP has none, and may name no files.
    folder: Path | None = None
    # Also of the files that it names.
    charset: Charset | None = None

    def documents(self) -> list["Item"]:
        return [Item(self, node, "") for node in self._nodes()]

    def listed(self, label: str) -> list["Item"]:
        """For a text that is one list."""
        return [
            Item(self, each, label)
            for node in self._nodes()
            for each in (node.value if isinstance(node, yaml.SequenceNode) else [node])
        ]

    def _nodes(self) -> list[yaml.Node]:
        try:
            nodes = list(yaml.compose_all(self.text, yaml.SafeLoader))
            size = sum(_expanded_size(node, {}) for node in nodes)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            fix = "Indent with spaces, and put quotes around a value with one of > * # : in it"
            if "\xa0" in "".join(self.text.split("\n")[max(line - 2, 0) : line]):
                fix = "This line or the one before has a no-break space; replace it with a plain one"
            raise ConfigurationError(
                f"{self.name}, line {line}: this is not valid YAML: {error.problem}. {fix}"
            ) from None
        except (yaml.YAMLError, RecursionError):
            raise ConfigurationError(f"{self.name} is not YAML text, or is nested too deeply") from None
        if size > _MAX_EXPANDED_BYTES:
            raise ConfigurationError(
                f"{self.name} is larger than {size_text(_MAX_EXPANDED_BYTES)} with its aliases written out; "
                "use fewer, or split it"
            )
        return [node for node in nodes if not _is_null(node)]


def _expanded_size(node: yaml.Node, known: dict[yaml.Node, int]) -> int:
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 4
    if node not in known:
        inner = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[node] = sum(_expanded_size(each, known) for each in inner) + 4
    return known[node]


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(data: object) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _is_null(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"


class Item:
    """A mapping. It remembers which keys were asked for, so that any other can be refused."""

    def __init__(self, source: Source, node: yaml.Node, label: str) -> None:
        self.source = source
        self.label = label
        self._node = node
        self._asked: dict[str, None] = {}
        self._entries: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        if not isinstance(node, yaml.MappingNode):
            raise self.error(None, "expected keys with values here, such as `name: orders` or `buses: […]`")
        own_keys = Counter(self._key(key) for key, _ in node.value)
        try:
            yaml.constructor.SafeConstructor().flatten_mapping(node)  # resolves <<: *anchor
        except (yaml.YAMLError, RecursionError):
            raise self.error(None, "<< takes the anchor of a mapping, as in `<<: *defaults`") from None
        self._entries = {self._key(key): (key, value) for key, value in node.value}
        for repeated in (key for key, count in own_keys.items() if count > 1):
            raise self.error(repeated, "this key is given twice; keep one")

    def _key(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(None, "a key is a list or a mapping here; write a word before each colon")
        return str(node.value).lower().encode(errors="backslashreplace").decode()

    def place(self, key: str | None = None) -> str:
        node = self._entries[key][0] if key in self._entries else self._node
        return f"{self.source.name}, line {node.start_mark.line + 1}"

    def error(self, key: str | None, problem: str) -> ConfigurationError:
        return ConfigurationError(": ".join(filter(None, (self.place(key), self.label, key, problem))))

    def _value(self, key: str) -> yaml.Node | None:
        self._asked[key] = None
        node = self._entries[key][1] if key in self._entries else None
        return None if node is None or _is_null(node) else node

    def _scalar(self, key: str, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(key, "expected one value here, not a list or a mapping")
        text = str(node.value).strip()
        if "\0" in text or text != text.encode(errors="replace").decode():
            raise self.error(key, "this holds a character that cannot be stored; remove it")
        return text

    def optional_text(self, key: str) -> str | None:
        node = self._value(key)
        return None if node is None else self._scalar(key, node)

    def text(self, key: str, default: str | None = None) -> str:
        text = self.optional_text(key) or default
        if text is None:
            raise self.error(key, "this key is missing; add it")
        return text

    def name(self) -> str:
        """Later errors name the item by it."""
        name = self.text("name")
        if not re.match(NAME_PATTERN, name):
            raise self.error("name", NAME_PROBLEM % {"value": name})
        self.label += f" {name!r}"
        return name

    def choice(self, key: str, choices: Sequence[str], default: str | None = None) -> str:
        text = self.text(key, default)
        if text.lower() not in choices:
            raise self.error(key, f"{text!r} is not known; {suggestion(text, choices)}")
        return text.lower()

    def flag(self, key: str, default: bool) -> bool:
        text = self.text(key, str(default))
        if text.lower() not in _FLAGS:
            raise self.error(key, f"{text!r} is neither true nor false; write one of those")
        return _FLAGS[text.lower()]

    def number(self, key: str, default: int) -> int:
        text = self.text(key, str(default))
        if not (text.isascii() and text.isdigit() and len(text) < 10):
            raise self.error(
                key, f"{text!r} is not a whole number of up to nine digits; write one, such as {default}"
            )
        return int(text)

    def has(self, key: str) -> bool:
        return self._value(key) is not None

    def texts(self, key: str) -> list[str] | None:
        """One value counts as a list of one."""
        node = self._value(key)
        if node is None:
            return None
        return [
            self._scalar(key, each)
            for each in (node.value if isinstance(node, yaml.SequenceNode) else [node])
        ]

    def joined(self, key: str) -> str | None:
        texts = self.texts(key)
        return None if texts is None else ", ".join(texts)

    def document(self, key: str) -> str | None:
        """Given in place, or as the path of a file under `key`_file."""
        file_key = f"{key}_file"
        text, path = self.optional_text(key), self.optional_text(file_key)
        if not path:
            return text
        if text:
            raise self.error(file_key, f"{key} is given too; keep one")
        if self.source.folder is None:
            raise self.error(file_key, f"only `busboard apply` reads files; give the content as {key}")
        try:
            return read_text(self.source.folder / Path(path).expanduser()).strip()
        except ConfigurationError as error:
            raise self.error(file_key, str(error)) from None

    def pairs(self, key: str) -> list[tuple[str, str]] | None:
        """A mapping of names that the user chose, so their letter case is kept."""
        node = self._value(key)
        if node is not None and not isinstance(node, yaml.MappingNode):
            raise self.error(key, "expected names with values here, as in {name: value}")
        return (
            None
            if node is None
            else [(self._scalar(key, name), self._scalar(key, value)) for name, value in node.value]
        )

    def plain(self, key: str) -> Any:
        """Lists and dicts of text, however they are nested; None if the key is missing."""

        def read(node: yaml.Node, depth: int) -> Any:
            if depth > _MOST_LEVELS:
                raise self.error(key, "this is nested too deeply")
            if isinstance(node, yaml.MappingNode):
                return {self._scalar(key, name): read(value, depth + 1) for name, value in node.value}
            if isinstance(node, yaml.SequenceNode):
                return [read(each, depth + 1) for each in node.value]
            return self._scalar(key, node)

        node = self._value(key)
        return None if node is None else read(node, 0)

    def items(self, key: str, label: str) -> list["Item"]:
        node = self._value(key)
        nodes = [] if node is None else node.value if isinstance(node, yaml.SequenceNode) else [node]
        return [Item(self.source, each, label) for each in nodes if not _is_null(each)]

    def item(self, key: str) -> "Item | None":
        node = self._value(key)
        return None if node is None else Item(self.source, node, f"{self.label}: {key}")

    def given_keys(self) -> list[str]:
        return list(self._entries)

    def refuse_unknown_keys(self) -> None:
        for key in self._entries:
            if key not in self._asked:
                raise self.error(key, f"this key is not known; {suggestion(key, self._asked)}")
