"""Programs, variables and databases through their services, the YAML and the admin."""

import subprocess
import sys

import pytest

from bus.programs.definition import Program
from portal.accounts.models import User
from portal.accounts.roles import Principal, Role
from portal.configuration.items import ConfigurationError
from portal.configuration.sections import export
from portal.configuration.specs import validated
from portal.core.errors import ConflictError, ForbiddenError
from portal.demo.switch import set_demo
from portal.programs.schemas import SaveProgram
from portal.programs.services import DATABASES, PROGRAMS, VARIABLES, save_program
from portal.programs.specs import DatabaseSpec, VariablesSpec
from tests.support.configuration import ADMIN, apply, shown_form

pytestmark = pytest.mark.django_db

OLGA = Principal("olga", Role.OPERATOR)
YAML = """
variables: [{name: desk, values: {to: a}}]
databases: [{name: crm, url: "postgresql://u:sesame@db.invalid/crm"}]
programs:
  - {name: p, kind: publisher, owner: sue, variable_set: desk, database: crm,
     select: SELECT 1, messages: [{subject: a}]}
  - {name: s, kind: subscriber, enabled: false, subject: a,
     transport: {kind: nats, url: one, user: u, password: "env:BUS_PASSWORD"}}
"""


@pytest.fixture
def boss(client):
    apply(YAML)
    client.force_login(User.objects.create(username="boss", role="admin"))
    return client


def test_export_holds_no_secret_and_applies_unchanged(boss):
    assert "sesame" not in export(ADMIN)
    assert set(apply(export(ADMIN)).values()) == {"unchanged"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("databases: [{name: a, url: 'mysql://x'}]", "database 'a': url: "),
        ("databases: [{name: a, url: (stored)}]", "has no url stored"),
        ("programs: [{name: a, kind: subscriber, subject: a, rate: 5}]", "a subscriber has no such setting"),
        ("programs: [{name: a, kind: subscriber, subject: a, bus: locl}]", "locl"),
    ],
)
def test_mistake_names_its_line(text, problem):
    with pytest.raises(ConfigurationError, match=f"1.yaml, line 1.*{problem}"):
        apply(text)


def test_saving_in_the_workbench_sends_nothing(boss):
    program = PROGRAMS.named("p").definition()
    save_program(OLGA, "p", SaveProgram(program=program))
    assert PROGRAMS.named("p").enabled
    program.iterations = 2
    for name in ("p", "copy"):
        save_program(OLGA, name, SaveProgram(program=program))
    assert [(row.enabled, row.owner) for row in map(PROGRAMS.named, ("p", "copy"))] == [
        (False, "sue"),
        (False, "olga"),
    ]


def test_only_an_admin_gives_an_address():
    program = Program(name="a", kind="subscriber", subject="a", transport={"kind": "nats", "url": "one"})
    with pytest.raises(ForbiddenError, match="only an admin"):
        save_program(OLGA, "a", SaveProgram(program=program))
    with pytest.raises(ForbiddenError):
        DATABASES.save(OLGA, validated(DatabaseSpec, {"name": "a", "url": "sqlite:////a.db"}))


@pytest.mark.parametrize(("service", "name"), [(VARIABLES, "desk"), (DATABASES, "crm")])
def test_what_a_program_uses_is_not_deleted(boss, service, name):
    address = f"/admin/programs/{service.model._meta.model_name}/{service.named(name).pk}/delete/"
    assert b"program p" in boss.post(address, {"post": "yes"}).content
    with pytest.raises(ConflictError, match="program p"):
        service.delete_named(ADMIN, name)
    PROGRAMS.delete_named(OLGA, "p")
    boss.post(address, {"post": "yes"})
    assert not service.rows().exists()


def test_admins_form_keeps_a_programs_secret_only_for_the_same_address(boss):
    before = PROGRAMS.named("s")
    address = f"/admin/programs/program/{before.pk}/change/"
    form = shown_form(boss, address)
    moved = form["definition"].replace("one", "two")
    assert b"the address has changed" in boss.post(address, form | {"definition": moved}).content
    boss.post(address, form | {"owner": "olga"})
    assert (PROGRAMS.named("s").owner, PROGRAMS.named("s").version) == ("olga", before.version)


def test_admin_adds_a_program_that_waits_for_its_start(boss):
    address = "/admin/programs/program/add/"
    boss.post(address, shown_form(boss, address) | {"name": "new"})
    assert (PROGRAMS.named("new").settings["subject"], PROGRAMS.named("new").enabled) == ("orders.>", False)


def test_untouched_forms_keep_a_url_and_the_spaces_in_a_variable(boss):
    VARIABLES.save(OLGA, validated(VariablesSpec, {"name": "desk", "values": {"to": " a "}}))
    for row in (VARIABLES.named("desk"), DATABASES.named("crm")):
        address = f"/admin/programs/{row._meta.model_name}/{row.pk}/change/"
        assert b"sesame" not in boss.get(address).content
        assert boss.post(address, shown_form(boss, address)).status_code == 302
    assert (VARIABLES.named("desk").values, "sesame" in DATABASES.named("crm").url()) == ({"to": " a "}, True)


def test_demo_starts_and_stops_its_own_programs():
    apply("programs: [{name: mine, kind: subscriber, subject: a}]")
    for running, starts in [(True, 1), (False, 1), (True, 2)]:
        set_demo(running)
        own = PROGRAMS.rows().filter(name__startswith="demo-")
        assert set(own.values_list("enabled", "starts")) == {(running, starts)}
        assert PROGRAMS.named("mine").enabled


def test_program_file_is_read_and_run_without_django():
    modules = "portal.client.programs, portal.cli.programs, portal.programs.formats.files"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; sys.exit('django' in sys.modules)"], check=True
    )
