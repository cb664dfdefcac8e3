"""A change of a stream's columns, and the things that follow it in the same transaction."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction
from pydantic import BaseModel

from cep.columns import ColumnType
from portal.configuration.changes import Change
from portal.configuration.plans import Effect
from portal.configuration.services import Service
from portal.configuration.specs import SettingsError, validated
from portal.core.registry import Registry
from portal.streams.models import HasColumns, Stream


@dataclass
class ColumnChange:
    before: Stream
    after: Stream

    @cached_property
    def kept(self) -> dict[str, str]:
        return kept_columns(self.before, self.after)

    @cached_property
    def new_names(self) -> dict[str, str]:
        """By old name, of those that are renamed."""
        return {old: new for old, new in self.kept.items() if old != new}

    @cached_property
    def new_types(self) -> dict[str, ColumnType]:
        """By new name, of those that are retyped."""
        olds, news = dict(self.before.schema), dict(self.after.schema)
        return {new: news[new] for old, new in self.kept.items() if olds[old] is not news[new]}

    @property
    def removed(self) -> list[str]:
        return [name for name, _ in self.before.columns if name not in self.kept]


def kept_columns(before: HasColumns, after: HasColumns) -> dict[str, str]:
    """For each column that stays, by its old name, the name that it has now."""
    names = {after.column_id(name): name for name, _ in after.columns}
    return {old: names[each] for old, _ in before.columns if (each := before.column_id(old)) in names}


# Each changes its app's users of these streams, which are given by name. A table's two streams come together.
COLUMN_FOLLOWERS = Registry[Callable[[Change, Mapping[str, ColumnChange]], None]]()
# Each gives new types to the columns of a stream, if that is its app's to do.
COLUMN_RETYPERS = Registry[Callable[[Change, Stream, Mapping[str, ColumnType]], None]]()


def carry_columns(change: Change, changes: Sequence[ColumnChange]) -> None:
    """After the streams are written."""
    if any(each.new_names or each.new_types or each.removed for each in changes):
        for follow in COLUMN_FOLLOWERS:
            follow(change, {each.after.name: each for each in changes})


def retype(change: Change, stream: Stream, types: Mapping[str, ColumnType]) -> None:
    for retyper in COLUMN_RETYPERS if types else ():
        retyper(change, stream, types)


def retyped(row: HasColumns, types: Mapping[str, ColumnType]) -> list[list[str]]:
    return [[name, types.get(name, kind).value] for name, kind in row.schema]


def rename_effects(target: str, before: HasColumns, after: HasColumns) -> Iterator[Effect]:
    for old, new in kept_columns(before, after).items():
        if old != new:
            yield Effect(target, f"column {old} is now {new}, and keeps its values")


def write_carried(change: Change, service: Service[Any, Any], row: Any, **settings: Any) -> None:
    """Writes a stored thing with these settings changed. Raises SettingsError, which names it."""
    values = service.values(row)
    if all(values.get(name, {}) == value for name, value in settings.items()):
        return
    try:
        with transaction.atomic():
            spec: BaseModel = validated(service.spec, values | settings)
            service.write(change, spec, "following a change of columns")
    except SettingsError as error:
        target = service.target_of(row)
        raise SettingsError(
            [each._replace(target=each.target or target) for each in error.problems]
        ) from None
