from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from django.db.models.signals import post_delete
from django.urls import reverse
from django.utils.http import urlencode

from bus.errors import BusboardError
from portal.buses.bridge.retained import retained_key
from portal.buses.models import LOCAL_BUS
from portal.certified.members import MEMBERS, Member
from portal.configuration.changes import REFERENCES
from portal.configuration.plans import Reference
from portal.core.db.notices import announce_changes_of
from portal.programs import references
from portal.programs.models import Program
from portal.programs.runner import retained_owner
from portal.runtime.models import Purge


def _on_delete(instance: Any, **signal: Any) -> None:
    Purge.objects.create(owner=f"program {instance}", patterns=[retained_key(retained_owner(instance.pk))])


def _references() -> Iterator[Reference]:
    for row in Program.objects.all():
        href = f"{reverse('workbench')}?{urlencode({'view': 'programs', 'program': row.name})}"
        used = [
            ("bus", row.settings.get("bus"), False),
            ("list", row.settings.get("message_list"), False),
            ("comparison", row.settings.get("comparison"), False),
            ("variables", row.enabled and row.chosen.get("variable_set"), False),
            ("variables", row.settings.get("variable_set"), True),
            ("database", row.settings.get("database"), True),
        ]
        for noun, name, is_required in used:
            if name:
                yield Reference(f"program {row}", f"{noun} {name}", is_required, href)


def _patterns(row: Program) -> Sequence[str]:
    with suppress(BusboardError):  # it cannot run, and says why
        if (program := row.definition()).kind != "publisher":
            return references.prepare(program, references.bus_of(program), row.chosen).patterns
    return ()


def _members() -> Iterator[Member]:
    for row in Program.objects.filter(settings__has_key="certified"):
        if settings := row.certification:
            bus = row.settings.get("bus") or ("" if "transport" in row.settings else LOCAL_BUS)
            yield Member("program", row.name, bus, settings, partial(_patterns, row))


MEMBERS.register(_members)
REFERENCES.register(_references)
announce_changes_of(Program)
post_delete.connect(_on_delete, Program)
