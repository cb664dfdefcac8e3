"""Proposes a stream's columns from sample messages."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bus.codecs import UNBOUND, Decoder, TooLargeError, xml
from bus.fields import Field, FieldPath, FieldType, group_by_key
from bus.message import Message
from bus.text.times import read_timestamp
from cep.adapters.extractor import short_xml_name
from cep.adapters.misfits import misfit_text
from cep.adapters.rendezvous_types import NATURAL_COLUMNS
from cep.columns import ColumnType
from cep.expressions.paths import RESERVED, path_text

MAX_PROPOSED_COLUMNS = 100
_MAX_NAME_CHARACTERS = 60

# Each column also takes the values of the types beside it.
_WIDER = {
    ColumnType.LONG: {ColumnType.INTEGER},
    ColumnType.FLOAT: {ColumnType.INTEGER, ColumnType.LONG},
    ColumnType.STRING: {ColumnType.TIMESTAMP},
}


class ProposedColumn(NamedTuple):
    name: str
    type: ColumnType
    source: str  # empty if the name alone finds the field
    example: str


def propose_columns(messages: Sequence[Message], decoder: Decoder = UNBOUND) -> list[ProposedColumn]:
    """The first MAX_PROPOSED_COLUMNS fields that hold one value, in the order in which they appear."""
    seen: dict[FieldPath, Counter[ColumnType]] = defaultdict(Counter)
    examples: dict[tuple[FieldPath, ColumnType], str] = {}
    strictly_typed: set[FieldPath] = set()
    for message in messages:
        try:
            format, fields = decoder.decode(message)
        except TooLargeError:
            continue
        is_xml, is_rendezvous = format.endswith("xml"), format.endswith("rendezvous")
        if is_xml and fields[0].type is FieldType.MSG:
            fields = fields[0].value
        for path, field in _leaves(fields, (), is_xml=is_xml):
            if path not in seen and len(seen) == MAX_PROPOSED_COLUMNS:
                continue
            types = seen[path]
            if field.type is FieldType.NULL or (is_xml and field.value == ""):
                continue
            column_type = NATURAL_COLUMNS[field.type]
            if is_rendezvous:
                strictly_typed.add(path)
            elif field.type is FieldType.STRING and read_timestamp(field.value):
                column_type = ColumnType.TIMESTAMP
            elif field.type in (FieldType.U64, FieldType.BIGINT) and field.value >= 2**63:
                column_type = ColumnType.FLOAT
            types[column_type] += 1
            examples.setdefault((path, column_type), misfit_text(field))
    proposed = []
    for path, name in _names(list(seen)).items():
        column_type = _widest(seen[path])
        source = "" if path == (name,) else path_text(path)
        if path in strictly_typed and column_type is ColumnType.FLOAT and len(seen[path]) > 1:
            source = f"CAST({path_text(path)} AS FLOAT)"
        proposed.append(ProposedColumn(name, column_type, source, examples.get((path, column_type), "")))
    return proposed


def _leaves(fields: list[Field], parent: FieldPath, *, is_xml: bool) -> Iterator[tuple[FieldPath, Field]]:
    groups = group_by_key(fields)
    for key, (field, *repeats) in groups.items():
        if repeats or (is_xml and key.startswith(f"{xml.ATTRIBUTE}xmlns")):
            continue
        name = short_xml_name(key) if is_xml and short_xml_name(key) not in groups else key
        if field.type is FieldType.MSG:
            yield from _leaves(field.value, (*parent, name), is_xml=is_xml)
        elif field.type in NATURAL_COLUMNS or field.type is FieldType.NULL:
            yield (*parent, name), field


def _widest(types: Counter[ColumnType]) -> ColumnType:
    def values_taken(column_type: ColumnType) -> int:
        return types[column_type] + sum(types[narrower] for narrower in _WIDER.get(column_type, ()))

    return max(types, key=values_taken, default=ColumnType.STRING)


def _names(paths: list[FieldPath]) -> dict[FieldPath, str]:
    """Fields whose own names are valid keep them; the others take what is left."""
    names = {path: _valid_name(path) for path in paths}
    taken = {name for path, name in names.items() if path == (name,)}
    for path, stem in names.items():
        if path != (stem,):
            number = 1
            while names[path] in taken:
                number += 1
                names[path] = f"{stem}_{number}"
            taken.add(names[path])
    return names


def _valid_name(path: FieldPath) -> str:
    words = re.findall(r"\w+", " ".join(map(str, path)), re.ASCII)
    name = "_".join(words)[:_MAX_NAME_CHARACTERS] or "field"
    if name[0].isdigit() or name == "_time":
        return f"field_{name.lstrip('_')}"
    return f"{name}_" if name.upper() in RESERVED else name
