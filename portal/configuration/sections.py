"""Applies and exports the YAML. Each of its sections is a service's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model

from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.configuration.items import ConfigurationError, Item, Source, dump
from portal.configuration.services import SERVICES, Origin, Service
from portal.configuration.specs import SettingsError
from portal.core.errors import NotFoundError
from portal.core.registry import Registry

FORMAT_VERSION = "1"


class Outcome(NamedTuple):
    target: str
    result: str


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

    @property
    def section(self) -> str:
        return self.key


SECTIONS = Registry[Section]("configuration")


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


def _rows(
    section: Section, items: Sequence[Item], sources: Sequence[Source]
) -> Iterator[tuple[Origin, Model]]:
    for item in items:
        yield item, section.read(item)
    for source in sources:
        if section.read_file and source.name.lower().endswith(section.suffix):
            yield from section.read_file(source)


@cache
def all_services() -> list[Any]:
    """In the order of INSTALLED_APPS, so that a section can refer to those before it."""
    apps = list(settings.INSTALLED_APPS)
    every: list[Any] = [*SECTIONS, *SERVICES]
    ordered = sorted(
        every,
        key=lambda each: apps.index(
            ".".join((each.read if isinstance(each, Section) else each).__module__.split(".")[:2])
        ),
    )
    places = {each.section: place for place, each in enumerate(ordered)}
    return sorted(
        ordered, key=lambda each: places[each.before] - 0.5 if each.before else places[each.section]
    )


def apply(principal: Principal, sources: Sequence[Source]) -> list[Outcome]:
    """All or nothing."""
    principal.require(Role.ADMIN)
    services = all_services()
    suffixes = tuple(each.suffix for each in services if each.suffix)
    documents = [
        document
        for source in sources
        if not source.name.lower().endswith(suffixes)
        for document in source.documents()
    ]
    items = {
        each.section: [item for document in documents for item in document.items(each.section, each.noun)]
        for each in services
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
        for service in services:
            if isinstance(service, Section):
                for origin, row in _rows(service, items[service.key], sources):
                    target = f"{service.noun} {row}"
                    _note_origin(origins, target, origin)
                    outcomes.append(_save(principal, origin, row, target))
                if service.finish:
                    service.finish(origins)
                continue
            for origin, spec in _specs(service, items[service.section], sources):
                try:
                    plan = service.write(principal, spec, f"from {origin.source.name}")
                except (SettingsError, NotFoundError) as error:
                    raise origin.error(getattr(error, "part", None), str(error)) from None
                _note_origin(origins, plan.target, origin)
                outcomes.append(Outcome(plan.target, plan.result))
            _settle(service.settle_section, origins, is_last=False)
        for settle in dict.fromkeys(each.settle for each in services if isinstance(each, Service)):
            _settle(settle, origins, is_last=True)
    return outcomes


def _specs(
    service: Service[Any, Any], items: Sequence[Item], sources: Sequence[Source]
) -> Iterator[tuple[Origin, Any]]:
    for item in items:
        yield item, service.read(item)
    for source in sources:
        if source.name.lower().endswith(service.suffix):
            yield from service.read_file(source)


def _note_origin(origins: dict[str, Origin], target: str, origin: Origin) -> None:
    if origins.setdefault(target, origin) is not origin:
        raise origin.error(None, f"this name is also used at {origins[target].place()}; keep one")


def _settle(settle: Callable[[], None], origins: Mapping[str, Origin], *, is_last: bool) -> None:
    try:
        settle()
    except SettingsError as error:
        # What only breaks something else is named by the last check, together with whatever else breaks.
        if is_last or any(each.target in origins for each in error.problems):
            lines = [
                origins[each.target].error(each.setting, each.text) if each.target in origins else each
                for each in error.problems
            ]
            raise ConfigurationError("\n".join(map(str, lines))) from None


def export(principal: Principal) -> str:
    principal.require(Role.ADMIN)
    return dump({each.section: items for each in all_services() if (items := list(each.export()))})
