"""Changing the members of one object or array in a JSON text, and no character besides."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bus.codecs import encode
from bus.fields import Field

_BETWEEN = re.compile(r"[\ufeff \t\r\n,:]*")
_skip_value = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


class _Member(NamedTuple):
    start: int
    name_end: int
    value_start: int
    end: int


def _next_token(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    return match.end() if match else position


def _members(text: str, opening: int) -> list[_Member]:
    members, start = [], _next_token(text, opening + 1)
    while text[start] not in "]}":
        name_end = _skip_value(text, start)[1] if text[opening] == "{" else start
        value_start = _next_token(text, name_end)
        members.append(_Member(start, name_end, value_start, _skip_value(text, value_start)[1]))
        start = _next_token(text, members[-1].end)
    return members


def splice(
    text: str, path: Sequence[int], old: Sequence[Field], new: Sequence[tuple[int | None, Field]]
) -> str:
    """`path` leads to the container. Each new member comes with the index of the old one that it stems from."""
    opening = _next_token(text, 0)
    for step in path:
        opening = _members(text, opening)[step].value_start
    members, is_object = _members(text, opening), text[opening] == "{"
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
