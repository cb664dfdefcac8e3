"""Changing the members of one object or array in a JSON text, and no character besides."""

import json
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from itertools import islice, pairwise

from bus.codecs import encode
from bus.codecs.near_json import Reader
from bus.fields import Field

_UTF16 = {BOM_UTF16_LE: ("utf-16-le", "surrogatepass"), BOM_UTF16_BE: ("utf-16-be", "surrogatepass")}


def splice(
    content: bytes, path: Sequence[int], old: Sequence[Field], new: Sequence[tuple[int | None, Field]]
) -> bytes:
    """`path` leads to the container. Each new member comes with the index of the old one that it stems from."""
    encoding, errors = _UTF16.get(content[:2], ("utf-8", "surrogateescape"))
    return _splice(content.decode(encoding, errors), path, old, new).encode(encoding, errors)


def _splice(
    text: str, path: Sequence[int], old: Sequence[Field], new: Sequence[tuple[int | None, Field]]
) -> str:
    reader = Reader(text)
    for step in path:
        reader = Reader(text, next(islice(reader.members(), step, None)).value_start)
    is_object, opening = reader.next_character() == "{", reader.position
    members = list(reader.members())
    start, end = (members[0].start, members[-1].end) if members else (opening + 1, opening + 1)
    commas = [text[one.end : other.start] for one, other in pairwise(members)]
    usual_comma = commas[-1] if commas else f",{text[opening + 1 : start]}"
    pieces = []
    for place, (index, field) in enumerate(new):
        if place:
            pieces.append(commas[place - 1] if place <= len(commas) else usual_comma)
        was = None if index is None else old[index]
        member = members[index or 0] if members else None
        if is_object:
            same_name = member and was and was.name == field.name
            pieces += [
                text[member.start : member.name_end]
                if member and same_name
                else json.dumps(field.key, ensure_ascii=False),
                text[member.name_end : member.value_start] if member else ":",
            ]
        if member and was and was.type is field.type and was.value is field.value:
            pieces.append(text[member.value_start : member.end])
        else:
            pieces.append(encode([Field(None, field.type, field.value)], "json").decode())
    return text[:start] + "".join(pieces) + text[end:]
