"""Column names for fields."""

import re
import unicodedata
from collections.abc import Iterable

from bus.fields import FieldPath
from cep.expressions.paths import RESERVED

_MAX_NAME_CHARACTERS = 60
_HIDDEN_COLUMNS = ("_time", "_reason")


def column_names(paths: Iterable[FieldPath]) -> list[str]:
    """Fields whose own names are valid keep them; the others take what is left."""
    stems = [(path, _valid_name(path)) for path in paths]
    own = {stem for path, stem in stems if path == (stem,)}
    names: list[str] = []
    for path, stem in stems:
        name, number = stem, 1
        while name in names or (name in own and path != (name,)):
            number += 1
            name = f"{stem}_{number}"
        names.append(name)
    return names


def _valid_name(path: FieldPath) -> str:
    # Many scripts write vowels and accents as marks of their own.
    letters = (
        each if each.isalnum() or each == "_" or unicodedata.category(each).startswith("M") else " "
        for each in " ".join(map(str, path))
    )
    name = "_".join("".join(letters).split())[:_MAX_NAME_CHARACTERS] or "field"
    if name[0].isdigit() or name in _HIDDEN_COLUMNS:
        return f"field_{name.lstrip('_')}"
    return f"{name}_" if name.upper() in RESERVED else name


def words_of(name: str) -> list[str]:
    """`sentAt`, `sent_at` and `SENT-AT` have the same."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
