"""Putting a value at a path among fields."""

import re

from bus.codecs.field_forms import BRANCH_TYPES, read_field
from bus.fields import Field, FieldPath, FieldType, children
from bus.programs.definition import ProgramError

_PART = re.compile(r"\[(\d{1,9})\]|(?:^|\.)(?:`((?:[^`]|``)*)`|([^.`\[\]]+))")


def read_path(text: str) -> FieldPath:
    matches = list(_PART.finditer(text))
    if not matches or "".join(match[0] for match in matches) != text or matches[0][1]:
        raise ProgramError(f"{text[:60]!r} is not a field's path; write it like order.lines[0].qty")
    return tuple(int(each[1]) if each[1] else each[3] or each[2].replace("``", "`") for each in matches)


def place_of(fields: list[Field], path: FieldPath) -> tuple[list[Field], int]:
    """The list that holds the field, and its index. What is missing on the way is added, as NULL."""
    step, rest = path[0], path[1:]
    name = step if isinstance(step, str) else None
    indexes = [index for index, field in enumerate(fields) if name in (None, field.key)]
    wanted = step if isinstance(step, int) else 0
    if name is not None and len(indexes) > 1 and rest and isinstance(rest[0], int):
        wanted, rest = rest[0], rest[1:]
    if wanted > len(indexes):
        raise ProgramError(
            f"[{wanted}] is past the end, as there are {len(indexes)}; give the items before it first"
        )
    if wanted == len(indexes):
        indexes.append(len(fields))
        fields.append(Field(name, FieldType.NULL, None))
    if not rest:
        return fields, indexes[wanted]
    field = fields[indexes[wanted]]
    if field.type is FieldType.NULL:
        field.type, field.value = FieldType.MSG if isinstance(rest[0], str) else FieldType.LIST, []
    if field.type is FieldType.MSGARRAY:
        return place_of(children(field), rest)
    if field.type is not (FieldType.MSG if isinstance(rest[0], str) else FieldType.LIST):
        raise ProgramError(
            f"{field.key} is {field.type}, which has no part {rest[0]!r} to set; set it as a whole"
        )
    return place_of(field.value, rest)


def put_text(fields: list[Field], path: FieldPath, text: str, format: str) -> None:
    """The field keeps its type, as far as the format has types. A new one is a string."""
    holder, index = place_of(fields, path)
    field = holder[index]
    if field.type in BRANCH_TYPES:
        raise ProgramError(f"{field.key} holds other fields; give the path of one of them")
    kind = FieldType.STRING if field.type is FieldType.NULL else field.type
    holder[index] = Field(field.name, *read_field(field.key, kind, text, format), field.id)
