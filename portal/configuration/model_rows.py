"""Between a spec and its model's row."""

from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db.models import Model
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from portal.configuration.specs import (
    exported,
    is_nested,
    refusal,
    type_of,
)
from portal.core.names import suggestion


def _has_column(model: type[Model], name: str) -> bool:
    try:
        return bool(model._meta.get_field(name).concrete)
    except FieldDoesNotExist:
        return False


def columns_of(model: type[Model], spec: BaseModel) -> dict[str, tuple[str, Any]]:
    """For each column, the key that sets it and its value."""
    columns = {}
    for name, info in type(spec).model_fields.items():
        key, value, kind = info.alias or name, getattr(spec, name), type_of(info)
        if _has_column(model, name):
            columns[name] = (
                key,
                (exported(value) if value else {}) if is_nested(kind) else to_jsonable_python(value),
            )
        elif is_nested(kind):
            parts = [part for part in kind.model_fields if _has_column(model, f"{name}_{part}")]
            columns |= {f"{name}_{part}": (key, getattr(value, part, "")) for part in parts}
    return columns


def values_of(row: Model, spec: type[BaseModel], prefix: str = "") -> dict[str, Any]:
    values = {}
    for name, info in spec.model_fields.items():
        kind = type_of(info)
        if _has_column(type(row), prefix + name):
            value = getattr(row, prefix + name)
            values[name] = (
                str(value) if isinstance(value, Model) else value or None if is_nested(kind) else value
            )
        elif is_nested(kind) and any((parts := values_of(row, kind, f"{name}_")).values()):
            values[name] = parts
    return {name: value for name, value in values.items() if value is not None}


def row_named(model: Any, key: str, name: str | None) -> Model | None:
    rows = model._default_manager.all()
    if name and not (row := rows.filter(name=name).first()):
        fix = suggestion(name, known) if (known := list(map(str, rows))) else "add it"
        raise refusal(key, f"there is no {model._meta.verbose_name} {name[:80]!r}; {fix}")
    return row if name else None


def changed_columns(stored: Model | None, row: Model) -> list[str]:
    return [
        each.name
        for each in row._meta.concrete_fields
        if stored and each.value_from_object(stored) != each.value_from_object(row)
    ]
