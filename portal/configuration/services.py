"""The one way in which a configurable thing is planned, saved and deleted. The admin, the API and `apply` call it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

from django.contrib.admin.utils import NestedObjects
from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import Model, QuerySet
from django.utils.text import capfirst
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from bus.errors import BusboardError
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.configuration.items import ConfigurationError, Item, Source
from portal.configuration.specs import (
    Problem,
    SettingsError,
    applicable,
    exported,
    is_nested,
    read_spec,
    refusal,
    setting_of,
    type_of,
    validated,
)
from portal.core.errors import ConflictError, ForbiddenError, NotFoundError
from portal.core.http.parameters import pick
from portal.core.names import suggestion
from portal.core.registry import Registry

S = TypeVar("S", bound=BaseModel)
M = TypeVar("M", bound=Model)


class Origin(Protocol):
    """Where something was defined, for errors."""

    @property
    def source(self) -> Source: ...

    def place(self) -> str: ...

    def error(self, key: str | None, problem: str) -> ConfigurationError: ...


class Plan(NamedTuple, Generic[M]):
    target: str
    result: Literal["created", "changed", "unchanged"]
    # For each column that changes, its value before and after.
    changes: dict[str, tuple[Any, Any]]
    row: M


class Service(Generic[S, M]):
    """By default each field is the column of its name, and a nested one's fields are NAME_FIELD if there is none."""

    spec: type[S]
    model: type[M]
    noun: ClassVar[str]
    # Its key in the YAML, and that of a section which must follow it although its app comes earlier.
    section: ClassVar[str]
    before: ClassVar[str] = ""
    # Of the files of its own that `apply` takes.
    suffix: ClassVar[str] = ""
    role: ClassVar[Role] = Role.ADMIN
    # Only for a model that holds no secret.
    audits_values: ClassVar[bool] = False

    # What a thing may do differently.

    def rows(self) -> QuerySet[M]:
        """Those that users configure."""
        return self.model._default_manager.all()

    def find(self, spec: S) -> M | None:
        return self.model._default_manager.filter(name=dict(spec)["name"]).first()

    def fill(self, row: M, spec: S) -> None:
        for column, (key, value) in _columns(self.model, spec).items():
            related = self.model._meta.get_field(column).related_model
            setattr(row, column, _named(related, key, value) if related else value)

    def values(self, row: M) -> dict[str, Any]:
        """The spec's fields by their names, as they are shown."""
        return applicable(self.spec, _values(row, self.spec))

    def check(self, row: M, stored: M | None) -> None:
        """Raises the `refusal` of what it cannot be by itself, or cannot become."""

    def settle(self) -> None:
        """After it is written, in the same transaction. Raises SettingsError if it breaks something else."""

    def settle_section(self) -> None:
        """What `apply` needs done before it reads the next section."""

    def users(self, rows: Sequence[M]) -> list[str]:
        """What keeps them from being deleted."""
        return protecting(rows)

    def read(self, item: Item) -> S:
        return read_spec(item, self.spec)

    def read_file(self, source: Source) -> Iterable[tuple[Origin, S]]:
        return ()

    def export_one(self, row: M) -> dict[str, Any]:
        return exported(self.spec_of(row))

    def export(self) -> Iterable[dict[str, Any]]:
        return map(self.export_one, self.rows())

    # What is the same for all.

    def named(self, name: str) -> M:
        """Raises NotFoundError."""
        return self.rows().filter(name=name).first() or pick(
            self.noun, name, {str(row): row for row in self.rows()}
        )

    def spec_of(self, row: M) -> S:
        return validated(self.spec, self.values(row))

    def plan(self, principal: Principal, spec: S, *, is_new: bool = False) -> Plan[M]:
        """What `save` would do, or raise."""
        with transaction.atomic():
            plan = self.save(principal, spec, is_new=is_new)
            transaction.set_rollback(True)
        return plan

    @transaction.atomic
    def save(self, principal: Principal, spec: S, note: str = "", *, is_new: bool = False) -> Plan[M]:
        """`note` goes into the audit list."""
        return self._settled(self.write(principal, spec, note, is_new=is_new))

    def write(self, principal: Principal, spec: S, note: str = "", *, is_new: bool = False) -> Plan[M]:
        """For one of several changes that are settled together."""
        principal.require(self.role)
        stored, row = self.find(spec), self.find(spec) or self.model()
        if stored and is_new:
            raise refusal("name", f"{self.noun} {stored} exists; choose another name")
        with self._as_refusal():
            self.fill(row, spec)
            self.check(row, stored)
            return self._store(principal, row, stored, note)

    @transaction.atomic
    def update(self, principal: Principal, row: M, note: str, **columns: Any) -> Plan[M]:
        """Changes single columns, such as `enabled`. What has become wrong meanwhile can still be stopped."""
        principal.require(self.role)
        stored, row = (self.model._default_manager.get(pk=row.pk) for _ in range(2))
        for column, value in columns.items():
            setattr(row, column, value)
        with self._as_refusal():
            if columns != {"enabled": False}:
                self.check(row, stored)
            return self._settled(self._store(principal, row, stored, note, is_note_enough=True))

    @transaction.atomic
    def delete(self, principal: Principal, rows: Sequence[M]) -> None:
        principal.require(self.role)
        if users := self.users(rows):
            raise ConflictError(f"this is in use, so change or delete these first: {', '.join(users)}")
        for row in rows:
            audit(principal, "delete", f"{self.noun} {row}")
            row.delete()

    def delete_named(self, principal: Principal, name: str) -> None:
        self.delete(principal, [self.named(name)])

    def _store(
        self, principal: Principal, row: M, stored: M | None, note: str, *, is_note_enough: bool = False
    ) -> Plan[M]:
        row.full_clean()
        target, changes = f"{self.noun} {row}", _changes(stored, row) if stored else {}
        if stored and not changes:
            return Plan(target, "unchanged", {}, row)
        fields = self.spec.model_fields
        for name in changes.keys() & fields.keys():
            if setting_of(fields[name]).is_fixed:
                raise refusal(name, f"a {self.noun} keeps its {name}, {changes[name][0]}; make a new one")
        row.save()
        described = [
            f"{name}: {_shown(old)} → {_shown(new)}" for name, old, new in _by_setting(changes, fields)
        ]
        details = [] if is_note_enough else described if self.audits_values else [", ".join(changes)]
        audit(principal, "change" if stored else "create", target, "; ".join(filter(None, [*details, note])))
        return Plan(target, "changed" if stored else "created", changes, row)

    def _settled(self, plan: Plan[M]) -> Plan[M]:
        try:
            self.settle()
        except SettingsError as error:
            problems = [
                each._replace(target="") if each.target == plan.target else each for each in error.problems
            ]
            raise SettingsError(problems) from None
        return plan

    @contextmanager
    def _as_refusal(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            errors = error.message_dict if hasattr(error, "error_dict") else {"": error.messages}
            keys = {name: info.alias or name for name, info in self.spec.model_fields.items()}
            raise SettingsError(
                [Problem("", keys.get(name, name), texts[0]) for name, texts in errors.items()]
            ) from None
        except (SettingsError, ForbiddenError, ConflictError, NotFoundError, ConfigurationError):
            raise
        except BusboardError as error:
            part, start, end = (getattr(error, name, None) for name in ("part", "start", "end"))
            raise SettingsError(
                [Problem("", part or "", getattr(error, "problem", str(error)), start, end)]
            ) from None


SERVICES = Registry[Service[Any, Any]]("services")


def check_version(target: str, read: int | str, stored: int | str) -> None:
    """For an editor that names the version which it read. What does not exist has 0 or an empty one."""
    if read != stored:
        what = "was deleted" if not stored else "has been saved by someone else" if read else "exists already"
        raise ConflictError(f"{target} {what}; open it again, or save yours under another name")


def protecting(rows: Sequence[Model]) -> list[str]:
    """The rows whose references forbid deleting these."""
    collector = NestedObjects(DEFAULT_DB_ALIAS)
    collector.collect(list(rows))
    return sorted(f"{capfirst(each._meta.verbose_name)}: {each}" for each in collector.protected)


def _has_column(model: type[Model], name: str) -> bool:
    try:
        return bool(model._meta.get_field(name).concrete)
    except FieldDoesNotExist:
        return False


def _columns(model: type[Model], spec: BaseModel) -> dict[str, tuple[str, Any]]:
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


def _values(row: Model, spec: type[BaseModel], prefix: str = "") -> dict[str, Any]:
    values = {}
    for name, info in spec.model_fields.items():
        kind = type_of(info)
        if _has_column(type(row), prefix + name):
            value = getattr(row, prefix + name)
            values[name] = (
                str(value) if isinstance(value, Model) else value or None if is_nested(kind) else value
            )
        elif is_nested(kind) and any((parts := _values(row, kind, f"{name}_")).values()):
            values[name] = parts
    return {name: value for name, value in values.items() if value is not None}


def _named(model: Any, key: str, name: str | None) -> Model | None:
    rows = model._default_manager.all()
    if name and not (row := rows.filter(name=name).first()):
        fix = suggestion(name, known) if (known := list(map(str, rows))) else "add it"
        raise refusal(key, f"there is no {model._meta.verbose_name} {name[:80]!r}; {fix}")
    return row if name else None


def _changes(stored: Model, row: Model) -> dict[str, tuple[Any, Any]]:
    return {
        each.name: (getattr(stored, each.name), getattr(row, each.name))
        for each in row._meta.concrete_fields
        if each.value_from_object(stored) != each.value_from_object(row)
    }


def _by_setting(
    changes: Mapping[str, tuple[Any, Any]], settings: Collection[str]
) -> Iterator[tuple[str, Any, Any]]:
    """A column that holds several settings gives each that changed."""
    for name, (old, new) in changes.items():
        if name not in settings and isinstance(old, dict) and isinstance(new, dict):
            yield from (
                (key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
            )
        else:
            yield name, old, new


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{name} = {each}" for name, each in value.items()]
    if isinstance(value, list):
        value = ", ".join(" ".join(map(str, each)) if isinstance(each, list) else str(each) for each in value)
    return repr(" ".join(str("" if value is None else value).split())[:1000])
