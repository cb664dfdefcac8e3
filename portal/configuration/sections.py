"""Applies and exports all sections. An app declares its own in its `configuration` module."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import yaml
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model
from django.forms import model_to_dict
from django.utils.module_loading import autodiscover_modules

from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.configuration.items import Item, Source

FORMAT_VERSION = "1"


@dataclass(frozen=True)
class Section:
    key: str
    noun: str
    # Returns the row as it should be, unsaved.
    read: Callable[[Item], Model]
    export: Callable[[], Iterable[dict[str, Any]]]


class Outcome(NamedTuple):
    target: str
    result: Literal["created", "changed", "unchanged"]


_sections: list[Section] = []


def register_section(section: Section) -> None:
    _sections.append(section)


@cache
def _all_sections() -> list[Section]:
    """In the order of INSTALLED_APPS, so that a section can refer to those before it."""
    autodiscover_modules("configuration")
    return _sections


def apply(principal: Principal, sources: Sequence[Source]) -> list[Outcome]:
    """All or nothing."""
    principal.require(Role.ADMIN)
    documents = [document for source in sources for document in source.documents()]
    work = [
        (section, item)
        for section in _all_sections()
        for document in documents
        for item in document.items(section.key, section.noun)
    ]
    for document in documents:
        if (version := document.text("version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise document.error(
                "version", f"this Busboard reads version {FORMAT_VERSION}, not {version}; upgrade it"
            )
        document.refuse_unknown_keys()
    places: dict[str, str] = {}
    outcomes = []
    with transaction.atomic():
        for section, item in work:
            row = section.read(item)
            target = f"{section.noun} {row}"
            if target in places:
                raise item.error(None, f"this name is also used at {places[target]}; keep one")
            places[target] = item.place()
            outcomes.append(_save(principal, item, row, target))
    return outcomes


def _save(principal: Principal, item: Item, row: Model, target: str) -> Outcome:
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
    before = model_to_dict(stored)
    if changed := [name for name, value in model_to_dict(row).items() if value != before[name]]:
        row.save()
        audit(principal, "change", target, f"{', '.join(changed)}; from {item.source.name}")
    return Outcome(target, "changed" if changed else "unchanged")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def export(principal: Principal) -> str:
    principal.require(Role.ADMIN)
    sections = {section.key: items for section in _all_sections() if (items := list(section.export()))}
    return yaml.dump(sections, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
