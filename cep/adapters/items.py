"""With `each`, a row is made of an item of an array. A name is looked up in the item, then in the message."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bus.codecs import Decoder, TooLargeError, gzip, json, rendezvous, xml
from bus.codecs.embedded import plain_document
from bus.fields import NAMELESS, Field, FieldPath, FieldType, gather, plain_value
from bus.limits import MAX_MESSAGE_BYTES
from bus.message import Message
from cep.adapters.extractor import FieldSelector, XmlShapes, short_xml_name
from cep.adapters.misfits import NotANumber
from cep.adapters.sources import item_names
from cep.columns import ColumnType
from cep.expressions.paths import follow

MAX_ITEMS = 100_000

Values = Mapping[str, Any]


class Item(NamedTuple):
    message: Message
    values: Values
    # The message's own.
    outer: Values
    # In XML, what looks like a number is text too. These are the values as they were written.
    texts: Values | None = None

    def pick(self, selector: FieldSelector) -> Any:
        name, rest = str(selector.path[0]), selector.path[1:]
        if self.texts is None:
            value = follow(self.values.get(name), rest) if rest else self.values.get(name)
            if type(value) is float and not math.isfinite(value) and json.sniff(self.message.payload):
                return NotANumber(value)
            return value
        is_text = selector.type in (ColumnType.STRING, ColumnType.XML)
        value = follow((self.texts if is_text else self.values).get(name), rest)
        value = value.get(xml.TEXT, value) if type(value) is dict else value
        return None if value == "" and not is_text else value


class ItemReader:
    def __init__(self, each: FieldPath, names: frozenset[str], decoder: Decoder, shapes: XmlShapes) -> None:
        """`names` are the top-level ones that the columns read."""
        self._each, self._decoder, self._shapes = each, decoder, shapes
        self._read, self._own_names = names, item_names(each)
        self._is_top_level = each == (NAMELESS,)
        self._names = None if self._is_top_level else names | {str(each[0])}
        # Whether `value` has been a field among others, one of which may name it, and not the whole payload.
        self.has_neighbours = False

    def items(self, message: Message) -> list[Item]:
        """Raises TooLargeError."""
        payload = message.payload
        if xml.sniff(payload) or gzip.sniff(payload):
            format, fields = self._decoder.decode(message)
            if format.endswith("xml"):
                self._shapes.note(Field(None, FieldType.MSG, fields))
                outer, texts = _xml_document(fields, plain_value), _xml_document(fields, xml.spelling)
                pairs = zip(self._scopes(outer, True), self._scopes(texts, True), strict=True)
                return [Item(message, values, outer, written) for values, written in pairs]
        outer_values = self._decoder.values(message, self._names)
        self.has_neighbours |= self._is_top_level and len(outer_values) > 1 and NAMELESS in outer_values
        scopes = self._scopes(outer_values, rendezvous.sniff(payload))
        return [Item(message, values, outer_values) for values in scopes]

    def _scopes(self, outer: Values, repeats_names: bool) -> list[Values]:
        """Where an array is a repeated name, one that occurs once is an array of one."""
        found = follow(outer.get(str(self._each[0])), self._each[1:])
        if type(found) in (str, bytes) and type(inner := plain_document(found)) is list:
            found = inner
        if type(found) is not list:
            found = [found] if type(found) is dict or (repeats_names and found is not None) else []
        shared = {name: outer[name] for name in self._read if name in outer}
        if self._is_top_level:
            shared.pop(NAMELESS, None)
        # Each row repeats the message's texts.
        repeated = [value for name, value in shared.items() if name != self._each[0]]
        if len(found) > MAX_ITEMS or len(found) * _text_size(repeated) > MAX_MESSAGE_BYTES:
            raise TooLargeError("it would make too many rows")
        return [shared | self._own(item) for item in found]

    def _own(self, item: Any) -> dict[Any, Any]:
        if type(item) is not dict:
            return dict.fromkeys(self._own_names, item)
        return dict.fromkeys(self._own_names, item[xml.TEXT]) | item if xml.TEXT in item else item


def _text_size(values: list[Any]) -> int:
    return sum(
        len(value)
        if type(value) in (str, bytes)
        else _text_size(list(value.values()))
        if type(value) is dict
        else 0
        for value in values
    )


def _xml_document(fields: list[Field], leaf: Callable[[Field], Any]) -> dict[str, Any]:
    """A path may leave the root element out."""
    document = _xml_values(fields, leaf)
    root = document[fields[0].key]
    return (root if type(root) is dict else {}) | document


def _xml_values(fields: list[Field], leaf: Callable[[Field], Any]) -> dict[str, Any]:
    found = gather(
        [(f.key, _xml_values(f.value, leaf) if f.type is FieldType.MSG else leaf(f)) for f in fields]
    )
    return {short_xml_name(name): value for name, value in found.items()} | found
