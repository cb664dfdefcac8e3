import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.db import transaction
from django.db.models import F

from bus.errors import BusboardError
from bus.programs import definition
from bus.programs.definition import ProgramError, UnknownMarkerError
from cep.programs import build
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.certified.correspondents import refusal_to_certify
from portal.configuration.changes import Change
from portal.configuration.items import Item
from portal.configuration.plans import Reference, Step
from portal.configuration.services import SERVICES, Service, check_version
from portal.configuration.specs import refusal, validated
from portal.core import encryption
from portal.core.db.notices import announce_configuration_change
from portal.core.errors import ForbiddenError
from portal.core.names import NAME_PATTERN
from portal.programs import references, schemas
from portal.programs.formats.rows import check_database_url
from portal.programs.formats.yaml_files import as_item, read_program
from portal.programs.models import Database, Named, Program, VariableSet
from portal.programs.specs import DatabaseSpec, ProgramSpec, VariablesSpec


class Variables(Service[VariablesSpec, VariableSet]):
    spec, model, noun, section = VariablesSpec, VariableSet, "variables", "variables"
    role = Role.OPERATOR

    def export_one(self, row: VariableSet) -> dict[str, Any]:
        """Unchecked, since a stored set may be larger than a new one."""
        return self.values(row)

    def users(self, rows: Sequence[VariableSet]) -> list[Reference]:
        return _programs_naming("variable_set", self.noun, rows)


class Databases(Service[DatabaseSpec, Database]):
    spec, model, noun, section = DatabaseSpec, Database, "database", "databases"

    def fill(self, row: Database, spec: DatabaseSpec) -> None:
        try:
            if spec.url != encryption.STORED and not encryption.variable_of(spec.url):
                check_database_url(spec.url)
            row.name, row.secrets = spec.name, encryption.updated(row.secrets, {"url": spec.url})
        except BusboardError as error:
            raise refusal("url", str(error)) from None

    def values(self, row: Database) -> dict[str, Any]:
        return {"name": row.name, "url": encryption.STORED} | encryption.shown(row.secrets)

    def users(self, rows: Sequence[Database]) -> list[Reference]:
        return _programs_naming("database", self.noun, rows)


def _programs_naming(setting: str, noun: str, rows: Sequence[Named]) -> list[Reference]:
    return [
        Reference(f"program {each}", f"{noun} {row}")
        for row in rows
        for each in Program.objects.filter(**{f"settings__{setting}": row.name})
    ]


class Programs(Service[ProgramSpec, Program]):
    spec, model, noun, section = ProgramSpec, Program, "program", "programs"
    role = Role.OPERATOR

    def find(self, spec: ProgramSpec) -> Program | None:
        return Program.objects.select_for_update().filter(name=spec.name).first()

    def write(self, change: Change, spec: ProgramSpec, note: str = "", *, is_new: bool = False) -> Step:
        principal = change.principal
        if spec.transport and not spec.bus and principal.role is not Role.ADMIN:
            stored = self.find(spec)
            if not (
                stored and spec.transport in (stored.definition().transport, stored.for_editing().transport)
            ):
                raise ForbiddenError(
                    "only an admin gives a program transport settings of its own; choose a bus"
                )
        return super().write(change, spec, note, is_new=is_new)

    def fill(self, row: Program, spec: ProgramSpec) -> None:
        row.name, row.enabled, row.owner = spec.name, spec.enabled, spec.owner or row.owner
        _define(row, spec.definition())

    def values(self, row: Program) -> dict[str, Any]:
        return {**row.settings, "name": row.name, "enabled": row.enabled, "owner": row.owner}

    def read(self, item: Item) -> ProgramSpec:
        enabled, owner = item.flag("enabled", True), item.text("owner", "")
        return ProgramSpec.model_construct(**dict(read_program(item)), enabled=enabled, owner=owner)

    def export_one(self, row: Program) -> dict[str, Any]:
        return as_item(self.spec_of(row))


VARIABLES, DATABASES, PROGRAMS = Variables(), Databases(), Programs()
SERVICES.register(VARIABLES)
SERVICES.register(DATABASES)
SERVICES.register(PROGRAMS)


def _define(row: Program, program: definition.Program) -> None:
    """Checks all but its markers, as their variables and rows may come only with the start."""
    bus = references.bus_of(program, row.secrets, row.settings.get("transport", {}))
    whole = references.self_contained(program, {})
    if program.certified:
        if refusal := refusal_to_certify(bus):
            raise ProgramError(f"certified: {refusal}")
        # An operator must not choose where on the server a file is made.
        if program.certified.ledger and not re.fullmatch(NAME_PATTERN, program.certified.ledger):
            raise ProgramError(
                "certified: on a server a program's ledger is a plain file name, such as billing.ledger"
            )
    if program.select or program.database:
        references.find("database", program.database, Database.objects.all())
    whole.refuse_other_kinds_settings()
    with suppress(UnknownMarkerError):
        build(whole, bus.bus_kind).rehearse()
    transport = {} if bus.pk else {"kind": bus.kind, **bus.shown_options()}
    row.settings = program.model_copy(update={"transport": transport}).given()
    row.secrets = "" if bus.pk else bus.encrypted_options
    del row.settings["name"]


@transaction.atomic
def save_program(principal: Principal, name: str, request: schemas.SaveProgram) -> Program:
    """From the Workbench, where saving sends nothing: a changed publisher waits for its next start."""
    spec = validated(ProgramSpec, dict(request.program) | {"name": name})
    stored = PROGRAMS.find(spec)
    if request.version is not None:
        check_version(f"program {name}", request.version, stored.version if stored else "")
    spec.enabled, spec.owner = (stored.enabled, "") if stored else (False, principal.name)
    step = PROGRAMS.save(principal, spec).step
    if spec.enabled and spec.kind == "publisher" and step.result == "changed":
        stop_program(principal, name)
    return PROGRAMS.named(name)


def start_program(principal: Principal, name: str, request: schemas.StartProgram) -> None:
    principal.require(Role.OPERATOR)
    row, chosen = PROGRAMS.named(name), request.model_dump()
    references.prepare(row.definition(), references.connection_of(row.definition(), row.secrets), chosen)
    with transaction.atomic():
        Program.objects.filter(pk=row.pk).update(enabled=True, starts=F("starts") + 1, chosen=chosen)
        audit(principal, "start", f"program {name}")
        announce_configuration_change()


@transaction.atomic
def stop_program(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    Program.objects.filter(pk=PROGRAMS.named(name).pk).update(enabled=False)
    audit(principal, "stop", f"program {name}")
    announce_configuration_change()
