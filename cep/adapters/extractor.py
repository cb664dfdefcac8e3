"""Picks the values at some paths out of one message, in any format.

A Rendezvous value is given as its Field, since its type decides which columns take it. The other formats
give plain values.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from bus.codecs import CodecError, Decoder, gzip, json, rendezvous, xml
from bus.codecs.embedded import plain_document
from bus.codecs.rendezvous.layout import named_spans, read_name, spans
from bus.codecs.rendezvous.reader import Reader
from bus.fields import ARRAY_TYPES, NAMELESS, Field, FieldPath, FieldType, children, plain_value
from bus.limits import MAX_DECODED_BYTES
from bus.masks import is_named_by_attribute
from bus.message import Message
from cep.adapters.misfits import NotANumber, Repeated
from cep.columns import ColumnType
from cep.expressions.paths import follow

_Found = Field | Repeated | None

# Searching for one name costs as much as stepping through so many bytes of fields.
_BYTES_WORTH_A_SEARCH = 100
_MOST_ROOTS = 20


class FieldSelector(NamedTuple):
    path: FieldPath  # starts with a name
    type: ColumnType


class _NamedReader(Reader):
    def by_name(self, names: frozenset[str]) -> dict[str, Field | Repeated]:
        found: dict[str, Field | Repeated] = {}
        payload = self.payload
        is_short = len(payload) < _BYTES_WORTH_A_SEARCH * len(names)
        for block, code, _, start, stop in (
            spans(payload, 8, len(payload)) if is_short else named_spans(payload, names)
        ):
            name = read_name(block)[0]
            if (key := NAMELESS if name is None else name) not in names:
                continue
            kind, value, _ = self._value(code, start, stop, 1)
            field = Field(name, kind, value)
            if (earlier := found.setdefault(key, field)) is field:
                continue
            if isinstance(earlier, Repeated):
                earlier.append(field)
            else:
                found[key] = Repeated([earlier, field])
        return found


class XmlShapes:
    """What the XML so far has said of a mapping's paths, beyond their own names."""

    def __init__(self, paths: Sequence[FieldPath]) -> None:
        self._paths = paths
        # A path may leave the root element out.
        self.roots: set[str] = set()
        # Those that have led to something like <field name="card">, or into it.
        self.labelled: set[FieldPath] = set()

    @property
    def has_many_roots(self) -> bool:
        """Further ones are not noted."""
        return len(self.roots) >= _MOST_ROOTS

    def note(self, document: Field) -> None:
        root = document.value[0]
        if not self.has_many_roots:
            self.roots.add(root.key)
        for path in self._paths:
            if path not in self.labelled and any(_is_labelled(each, path) for each in (document, root)):
                self.labelled.add(path)


def _is_labelled(element: Field, path: FieldPath) -> bool:
    """An `id` usually tells records apart, so it counts as a name only on the element that holds the value."""
    if not path:
        return is_named_by_attribute(element, counts_ids=True)
    inside = _named_in_xml(element.value, str(path[0])) if element.type is FieldType.MSG else []
    return bool(inside) and (
        is_named_by_attribute(element, counts_ids=False)
        or any(_is_labelled(each, path[1:]) for each in inside)
    )


class FieldExtractor:
    def __init__(
        self, picks: Sequence[FieldSelector], also_read: frozenset[str], decoder: Decoder, shapes: XmlShapes
    ) -> None:
        """`also_read` has the top-level names that the mapping's expressions read."""
        self._picks, self._shapes = picks, shapes
        self._steps = [(str(pick.path[0]), pick.path[1:]) for pick in picks]
        self._names = frozenset(name for name, _ in self._steps)
        self._needs_names = NAMELESS not in self._names | also_read
        self._decoder = decoder

    def pick(self, message: Message) -> list[Any] | None:
        """None for a payload that is damaged, too large, or without fields."""
        payload = message.payload
        if len(payload) > MAX_DECODED_BYTES:
            return None
        try:
            if self._decoder.schema_of(message) is None:
                if gzip.sniff(payload):
                    payload = gzip.inflate(payload, MAX_DECODED_BYTES)
                    message = replace(message, payload=payload)
                if rendezvous.sniff(payload):
                    found = _NamedReader(payload, MAX_DECODED_BYTES).by_name(self._names)
                    return [
                        _follow(found.get(name), rest, _named) if rest else found.get(name)
                        for name, rest in self._steps
                    ]
                if xml.sniff(payload):
                    document = Field(None, FieldType.MSG, xml.decode(payload))
                    self._shapes.note(document)
                    return [_from_xml(document, pick) for pick in self._picks]
            return self._plain(message)
        except (CodecError, ValueError):
            return None

    def _plain(self, message: Message) -> list[Any] | None:
        values = self._decoder.values(message, self._names)
        if self._needs_names and values.keys() <= {NAMELESS} and self._is_one_value(message):
            return None
        found = [follow(values.get(name), rest) if rest else values.get(name) for name, rest in self._steps]
        for index, value in enumerate(found):
            if type(value) is float and not math.isfinite(value) and json.sniff(message.payload):
                found[index] = NotANumber(value)
        return found

    def _is_one_value(self, message: Message) -> bool:
        fields = self._decoder.decode(message).fields
        return len(fields) == 1 and fields[0].name is None


def _named(fields: list[Field], name: str) -> list[Field]:
    return [field for field in fields if field.key == name]


def _named_in_xml(fields: list[Field], name: str) -> list[Field]:
    return _named(fields, name) or [field for field in fields if short_xml_name(field.key) == name]


def short_xml_name(name: str) -> str:
    """As in expressions, a name also goes without its @ or prefix."""
    return name if name.startswith("@xmlns") else name.removeprefix(xml.ATTRIBUTE).rpartition(":")[2]


def _follow(found: _Found, path: FieldPath, named: Callable[[list[Field], str], list[Field]]) -> Any:
    """What cep.expressions.paths.follow does, over typed fields. Inside a field's own document, values are plain."""
    for index, part in enumerate(path):
        if found is None:
            break
        if type(found) is Field and type(text := found.value) in (str, bytes) and plain_document(text):
            return follow(text, path[index:])
        if isinstance(part, str):
            fields = named(found.value, part) if type(found) is Field and found.type is FieldType.MSG else []
            found = Repeated(fields) if len(fields) > 1 else next(iter(fields), None)
        elif isinstance(found, Repeated):
            found = follow(list(found), (part,))
        else:
            found = follow(children(found) if found.type in ARRAY_TYPES else found, (part,))
    return found


def _from_xml(document: Field, pick: FieldSelector) -> Any:
    # A document has one root element, so a path may start at that or inside it.
    root = document.value[0]
    found = _follow(document, pick.path, _named_in_xml)
    if found is None or found is root:
        inside = _follow(root, pick.path, _named_in_xml)
        found = found if inside is None else inside
    if isinstance(found, Field) and found.type is FieldType.MSG:
        content = [field for field in found.value if not field.key.startswith(xml.ATTRIBUTE)]
        if [field.key for field in content] == [xml.TEXT]:
            found = content[0]
    if not isinstance(found, Field) or found.type is FieldType.MSG:
        return found
    # XML has no types: what looks like a number is text too, and an empty element is no number.
    if pick.type in (ColumnType.STRING, ColumnType.XML):
        return xml.spelling(found)
    return None if found.value == "" else plain_value(found)
