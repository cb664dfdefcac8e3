"""Saving, starting, stopping and deleting programs and variables on a user's behalf."""

import re
from contextlib import suppress

from django.db import transaction
from django.db.models import F

from bus.programs import definition
from bus.programs.definition import ProgramError, UnknownMarkerError
from cep.programs import build
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.certified.correspondents import refusal_to_certify
from portal.core.db.notices import announce_configuration_change
from portal.core.errors import ConflictError, ForbiddenError
from portal.core.names import NAME_PATTERN
from portal.programs import references, schemas
from portal.programs.models import Database, Program, VariableSet
from portal.workbench.lists import check_name


def find_program(name: str) -> Program:
    return Program.objects.filter(name=name).first() or references.find(
        "program", name, Program.objects.only("name")
    )


def define(row: Program, program: definition.Program) -> None:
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
    principal.require(Role.OPERATOR)
    check_name(name)
    row, program = Program.objects.select_for_update().filter(name=name).first(), request.program
    if request.version is not None and request.version != (row.version if row else ""):
        what = (
            "was deleted"
            if not row
            else "has been saved by someone else"
            if request.version
            else "exists already"
        )
        raise ConflictError(f"program {name} {what}; open it again, or save yours under another name")
    row = row or Program(name=name, owner=principal.name)
    if (
        program.transport
        and not program.bus
        and not (row.pk and program.transport in (row.definition().transport, row.for_editing().transport))
        and principal.role is not Role.ADMIN
    ):
        raise ForbiddenError("only an admin gives a program transport settings of its own; choose a bus")
    audit(principal, "change" if row.pk else "create", f"program {name}")
    before = row.version
    define(row, program.model_copy(update={"name": name}))
    # Saving sends nothing: a changed publisher waits for its next start.
    row.enabled &= program.kind != "publisher" or row.version == before
    row.save()
    return row


def start_program(principal: Principal, name: str, request: schemas.StartProgram) -> None:
    principal.require(Role.OPERATOR)
    row, chosen = find_program(name), request.model_dump()
    references.prepare(row.definition(), references.connection_of(row.definition(), row.secrets), chosen)
    with transaction.atomic():
        Program.objects.filter(pk=row.pk).update(enabled=True, starts=F("starts") + 1, chosen=chosen)
        audit(principal, "start", f"program {name}")
        announce_configuration_change()


@transaction.atomic
def stop_program(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    Program.objects.filter(pk=find_program(name).pk).update(enabled=False)
    audit(principal, "stop", f"program {name}")
    announce_configuration_change()


@transaction.atomic
def delete_program(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    find_program(name).delete()
    audit(principal, "delete", f"program {name}")


@transaction.atomic
def save_variables(principal: Principal, name: str, values: dict[str, str]) -> None:
    principal.require(Role.OPERATOR)
    check_name(name)
    _, is_new = VariableSet.objects.update_or_create(name=name, defaults={"values": values})
    audit(principal, "create" if is_new else "change", f"variables {name}")


@transaction.atomic
def delete_variables(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    if user := Program.objects.filter(settings__variable_set=name).first():
        raise ConflictError(f"program {user} uses the variables {name}; change that first")
    references.find("set of variables", name, VariableSet.objects.all()).delete()
    audit(principal, "delete", f"variables {name}")
