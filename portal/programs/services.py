import re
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
from portal.certified.members import refusal_to_share
from portal.certified.services import set_delivering
from portal.certified.storage import Pins
from portal.configuration.changes import Change, Consequences
from portal.configuration.items import Item
from portal.configuration.plans import PLAIN, Effect, Plan, Step, Terms
from portal.configuration.services import SERVICES, Service
from portal.configuration.specs import refusal, validated
from portal.core import encryption
from portal.core.db.notices import announce_configuration_change
from portal.core.errors import ConflictError, ForbiddenError
from portal.core.names import NAME_PATTERN
from portal.programs import references, schemas
from portal.programs.formats.rows import check_database_url
from portal.programs.formats.yaml_files import as_item, read_program
from portal.programs.models import Database, Program, Run, VariableSet
from portal.programs.runs import run_consequences, stays_finished
from portal.programs.specs import DatabaseSpec, ProgramSpec, VariablesSpec
from portal.runtime.component import revision_of


class Variables(Service[VariablesSpec, VariableSet]):
    spec, model, noun, section = VariablesSpec, VariableSet, "variables", "variables"
    role = Role.OPERATOR

    def find(self, spec: VariablesSpec) -> VariableSet | None:
        return VariableSet.objects.select_for_update().filter(name=spec.name).first()

    def export_one(self, row: VariableSet) -> dict[str, Any]:
        """Unchecked, since a stored set may be larger than a new one."""
        return self.values(row)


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
        stays_stopped = row.was_stopped and not row.enabled and "enabled" not in spec.model_fields_set
        row.name, row.owner = spec.name, spec.owner or row.owner
        row.enabled = spec.enabled and not stays_stopped
        row.was_stopped &= not row.enabled
        _define(row, spec.definition())

    def values(self, row: Program) -> dict[str, Any]:
        return {**row.settings, "name": row.name, "enabled": row.enabled, "owner": row.owner}

    def version_of(self, row: Program | None) -> str:
        return revision_of(row.version, row.enabled, row.owner) if row else ""

    def consequences(self, stored: Program, row: Program | None) -> Consequences:
        return run_consequences(stored, row)

    def carry(self, change: Change, stored: Program, row: Program, spec: ProgramSpec) -> None:
        if stays_finished(stored, row):
            # Read again, since PostgreSQL orders an object's keys in its own way.
            Run.objects.filter(program=stored).update(key=self.named(row.name).run_key)

    def read(self, item: Item) -> ProgramSpec:
        given: dict[str, Any] = {"owner": item.text("owner", "")}
        if item.has("enabled"):
            given["enabled"] = item.flag("enabled", True)
        return ProgramSpec.model_construct(**dict(read_program(item)), **given)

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
        settings = program.certified.for_component("program", row.name)
        if refusal := refusal_to_certify(bus) or refusal_to_share("program", row.name, settings):
            raise ProgramError(f"certified: {refusal}")
        # An operator must not choose where on the server a file is made.
        if program.certified.file and not re.fullmatch(NAME_PATTERN, program.certified.file):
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
def save_program(principal: Principal, name: str, request: schemas.SaveProgram, terms: Terms = PLAIN) -> Plan:
    """From the Workbench, where saving sends nothing: a changed publisher waits for its next start."""
    spec = validated(ProgramSpec, dict(request.program) | {"name": name})
    stored, read = PROGRAMS.find(spec), request.version if terms.version is None else terms.version
    # The editor holds only the definition, so a start or a stop has not made it stale.
    version = PROGRAMS.version_of(stored) if stored and read == stored.version else read
    spec.enabled, spec.owner = (stored.enabled, "") if stored else (False, principal.name)
    is_sending = stored and stored.enabled and spec.kind == "publisher" and not stays_finished(stored, stored)
    plan = PROGRAMS.save(principal, spec, terms=terms.model_copy(update={"version": version}))
    if stored and is_sending and plan.step.row.behaviour != stored.behaviour:
        plan.restarts = [each for each in plan.restarts if each != plan.step.target]
        plan.effects.append(Effect(f"program {name}", "it stops, and waits for its next start"))
        if not terms.dry_run:
            stop_program(principal, name)
    return plan


@transaction.atomic
def save_variables(
    principal: Principal, name: str, request: schemas.VariableValues, terms: Terms = PLAIN
) -> Plan:
    """With the values that were read, a save is stale only if somebody else has changed the same variable."""
    spec = validated(VariablesSpec, {"name": name, "values": request.values})
    stored, read, sent = VARIABLES.find(spec), request.read, request.values
    if stored and read is not None:
        own = {key: sent.get(key) for key in read | sent if read.get(key) != sent.get(key)}
        merged = {key: value for key, value in (stored.values | own).items() if value is not None}
        spec = validated(VariablesSpec, {"name": name, "values": merged})
        clashes = any(stored.values.get(key) not in (read.get(key), value) for key, value in own.items())
        terms = terms.model_copy(update={"version": (terms.version or "unknown") if clashes else None})
    return VARIABLES.save(principal, spec, terms=terms)


def start_program(principal: Principal, name: str, request: schemas.StartProgram) -> None:
    principal.require(Role.OPERATOR)
    row, chosen = PROGRAMS.named(name), request.model_dump()
    references.prepare(row.definition(), references.connection_of(row.definition(), row.secrets), chosen)
    with transaction.atomic():
        Program.objects.filter(pk=row.pk).update(
            enabled=True, was_stopped=False, starts=F("starts") + 1, chosen=chosen
        )
        set_delivering(f"program:{name}", False)
        audit(principal, "start", f"program {name}")
        announce_configuration_change()


@transaction.atomic
def deliver_backlog(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    row = PROGRAMS.named(name)
    known = Pins().correspondent(f"program:{name}", row.certification)
    if not (known and known.backlog):
        raise ConflictError(
            f"program {name} has no backlog: no certified listener is owed a message from its ledger"
        )
    if row.enabled and not Run.objects.filter(program=row, key=row.run_key, has_ended=True).exists():
        raise ConflictError(f"program {name} is running, and delivers its backlog as it goes")
    references.connection_of(row.definition(), row.secrets)
    set_delivering(known.component, True)
    audit(principal, "start", f"program {name}", "only its backlog")


@transaction.atomic
def stop_program(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    Program.objects.filter(pk=PROGRAMS.named(name).pk).update(enabled=False, was_stopped=True)
    set_delivering(f"program:{name}", False)
    audit(principal, "stop", f"program {name}")
    announce_configuration_change()
