"""Applies and exports all sections. An app declares its own in its `configuration` module."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, Protocol

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model

from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.configuration.items import ConfigurationError, Item, Source, dump
from portal.core.registry import Registry

FORMAT_VERSION = "1"


class Origin(Protocol):
    """Where something was defined, for errors."""

    @property
    def source(self) -> Source: ...

    def place(self) -> str: ...

    def error(self, key: str | None, problem: str) -> ConfigurationError: ...


@dataclass(frozen=True)
class Section:
    key: str
    noun: str
    # Returns the row as it should be, unsaved.
    read: Callable[[Item], Model]
    export: Callable[[], Iterable[dict[str, Any]]]
    # Called once the section's rows are saved, with the origins of all rows so far by "noun name".
    finish: Callable[[Mapping[str, Origin]], None] | None = None
    # For a section that also comes in files of its own: their suffix, and their rows.
    suffix: str = ""
    read_file: Callable[[Source], Iterable[tuple[Origin, Model]]] | None = None
    # The key of a section that must follow it, although its app comes earlier.
    before: str = ""


class Outcome(NamedTuple):
    target: str
    result: Literal["created", "changed", "unchanged"]


SECTIONS = Registry[Section]("configuration")
# Like a section's `finish`, after the last section.
FINAL_CHECKS = Registry[Callable[[Mapping[str, Origin]], None]]("configuration")


@cache
def _all_sections() -> list[Section]:
    """In the order of INSTALLED_APPS, so that a section can refer to those before it."""
    apps = list(settings.INSTALLED_APPS)
    ordered = sorted(SECTIONS, key=lambda section: apps.index(section.read.__module__.rpartition(".")[0]))
    places = {section.key: place for place, section in enumerate(ordered)}
    return sorted(ordered, key=lambda each: places[each.before] - 0.5 if each.before else places[each.key])


def apply(principal: Principal, sources: Sequence[Source]) -> list[Outcome]:
    """All or nothing."""
    principal.require(Role.ADMIN)
    suffixes = tuple(section.suffix for section in _all_sections() if section.suffix)
    documents = [
        document
        for source in sources
        if not source.name.lower().endswith(suffixes)
        for document in source.documents()
    ]
    items = {
        section.key: [item for document in documents for item in document.items(section.key, section.noun)]
        for section in _all_sections()
    }
    for document in documents:
        if (version := document.text("version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise document.error(
                "version", f"this Busboard reads version {FORMAT_VERSION}, not {version}; upgrade it"
            )
        document.refuse_unknown_keys()
    origins: dict[str, Origin] = {}
    outcomes = []
    with transaction.atomic():
        for section in _all_sections():
            for origin, row in _rows(section, items[section.key], sources):
                target = f"{section.noun} {row}"
                if target in origins:
                    raise origin.error(None, f"this name is also used at {origins[target].place()}; keep one")
                origins[target] = origin
                outcomes.append(_save(principal, origin, row, target))
            if section.finish:
                section.finish(origins)
        for check in FINAL_CHECKS:
            check(origins)
    return outcomes


def _rows(
    section: Section, items: Sequence[Item], sources: Sequence[Source]
) -> Iterator[tuple[Origin, Model]]:
    for item in items:
        yield item, section.read(item)
    for source in sources:
        if section.read_file and source.name.lower().endswith(section.suffix):
            yield from section.read_file(source)


def _save(principal: Principal, item: Origin, row: Model, target: str) -> Outcome:
    try:
        row.full_clean()
    except ValidationError as error:
        key, messages = next(iter(error.message_dict.items()))
        raise item.error(key, messages[0]) from None
    stored = type(row)._default_manager.filter(pk=row.pk).first()
    if stored is None:
        row.save()
        audit(principal, "create", target, f"from {item.source.name}")
        return Outcome(target, "created")
    fields = row._meta.concrete_fields
    if changed := [
        each.name for each in fields if each.value_from_object(row) != each.value_from_object(stored)
    ]:
        row.save()
        audit(principal, "change", target, f"{', '.join(changed)}; from {item.source.name}")
    return Outcome(target, "changed" if changed else "unchanged")


def export(principal: Principal) -> str:
    principal.require(Role.ADMIN)
    sections = {section.key: items for section in _all_sections() if (items := list(section.export()))}
    return dump(sections)
