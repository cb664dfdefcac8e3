"""What editing or deleting a program, its list or its variables does, and what the plan says of it."""

import pytest

from bus.programs.console import Console, Tally
from portal.accounts.roles import Principal, Role
from portal.certified.models import Correspondent
from portal.configuration.plans import DRY_RUN, LossError, StaleError, Terms
from portal.programs.components import program_components
from portal.programs.models import Run
from portal.programs.schemas import SaveProgram, StartProgram, VariableValues
from portal.programs.services import (
    PROGRAMS,
    VARIABLES,
    save_program,
    save_variables,
    start_program,
    stop_program,
)
from portal.workbench.services import LISTS
from tests.support.configuration import ADMIN, apply, planned

pytestmark = pytest.mark.django_db

OLGA = Principal("olga", Role.OPERATOR)
LIST = """lists: [{name: orders, messages: '{"subject": "a"}'}]"""


def publisher(settings=""):
    return f"programs: [{{name: p, kind: publisher, message_list: orders, {settings}}}]"


def has_run(**counters):
    row = PROGRAMS.named("p")
    return Run.objects.create(program=row, key=row.run_key, content=Console(Tally(**counters)).snapshot())


def test_list_that_a_publisher_sends_is_deleted_only_knowingly():
    apply(LIST, publisher())
    [user] = LISTS.users([LISTS.named("orders")])
    assert (user.user, user.href) == ("program p", "/workbench?view=programs&program=p")
    with pytest.raises(LossError, match="program p loses list orders"):
        LISTS.delete_named(OLGA, "orders")


@pytest.mark.parametrize(
    ("total", "line"),
    [
        (0, "program p: its next run counts from zero; this one has 1,200 sent and 0 received"),
        (5000, "program p loses its place after 1,200 of 5,000 messages; its next run begins with the first"),
    ],
)
def test_plan_says_what_becomes_of_a_run(total, line):
    apply(LIST, publisher())
    has_run(position=1200, sent=1200, total=total)
    assert list(planned(publisher("rate: 5"), dry_run=True).lines())[-2:] == ["program p restarts", line]
    assert [each.amount for each in PROGRAMS.delete_named(OLGA, "p", DRY_RUN).losses] == [1200]


@pytest.mark.parametrize("kind", ["subscriber, subject: a", "publisher, message_list: orders"])
def test_finished_program_waits_for_a_start_whatever_is_saved(kind):
    def is_wanted():
        return next(program_components([PROGRAMS.named("p")])).enabled

    apply(LIST, f"programs: [{{name: p, kind: {kind}}}]")
    Run.objects.filter(pk=has_run(sent=1).pk).update(has_ended=True)
    plan = planned(f"programs: [{{name: p, kind: {kind}, seed: 1, enabled: true}}]")
    assert (plan.restarts, is_wanted()) == ([], False)
    assert list(plan.lines())[-1] == "program p: it has finished, and waits for its next start"
    save_program(
        OLGA, "p", SaveProgram(program=PROGRAMS.named("p").definition().model_copy(update={"seed": 2}))
    )
    assert not is_wanted()
    start_program(OLGA, "p", StartProgram())
    assert is_wanted()


def test_stopped_program_is_started_only_by_a_file_that_says_so():
    apply(LIST, publisher())
    stop_program(OLGA, "p")
    edits = [("", False), ("rate: 5", False), ("enabled: true", True), ("enabled: false", False), ("", True)]
    for settings, is_enabled in edits:
        apply(publisher(settings))
        assert PROGRAMS.named("p").enabled is is_enabled


def test_run_outlasts_a_new_description():
    apply(LIST, publisher())
    run = has_run(position=1, sent=1, total=5)
    plan = planned(publisher("description: Sends"))
    assert (plan.restarts, plan.losses, plan.effects) == ([], [], [])
    described = PROGRAMS.named("p").definition().model_copy(update={"description": "Sends orders"})
    save_program(OLGA, "p", SaveProgram(program=described))
    assert (PROGRAMS.named("p").run_key, PROGRAMS.named("p").enabled) == (run.key, True)


@pytest.mark.parametrize(
    ("ledger", "edit", "lost"),
    [
        ("a.ledger", "rate: 5, certified: {name: a, ledger: a.ledger}", []),
        ("a.ledger", "enabled: false, certified: {name: a, ledger: a.ledger}", []),
        ("a.ledger", "certified: {name: a, ledger: b.ledger}", [7, 2]),
        ("a.ledger", "", [7, 2]),
        ("", "rate: 5, certified: {name: a, ledger: ':memory:'}", [7]),
        ("", "owner: sue, certified: {name: a, ledger: ':memory:'}", []),
    ],
)
def test_plan_counts_the_backlog_of_a_ledger_that_is_given_up(ledger, edit, lost):
    apply(LIST, publisher(f"certified: {{name: a, ledger: '{ledger or ':memory:'}'}}"))
    listeners = [
        {"name": "away", "unconfirmed": 7, "is_present": False},
        {"name": "here", "unconfirmed": 2, "is_present": True},
    ]
    Correspondent.objects.create(
        component="program:p", name="a", ledger=ledger, host="h", listeners=listeners
    )
    assert [each.amount for each in planned(publisher(edit), dry_run=True).losses] == lost


def test_editor_is_stale_after_a_save_or_a_new_creation_but_not_after_a_stop():
    apply(LIST, publisher())
    row = PROGRAMS.named("p")
    edited = SaveProgram(program=row.definition().model_copy(update={"rate": 5}), version=row.version)
    stop_program(ADMIN, "p")
    assert save_program(OLGA, "p", edited, DRY_RUN).step.result == "changed"
    PROGRAMS.delete_named(ADMIN, "p")
    apply(publisher())
    with pytest.raises(StaleError, match="saved by tester") as refusal:
        save_program(OLGA, "p", edited)
    save_program(OLGA, "p", edited, Terms(version=refusal.value.version))
    assert PROGRAMS.named("p").definition().rate == 5


def test_two_people_who_change_different_variables_both_keep_their_change():
    read = {"a": "1", "b": "1", "c": "1"}
    opened = Terms(version=save_variables(OLGA, "desk", VariableValues(values=read)).step.version)
    save_variables(OLGA, "desk", VariableValues(values={"a": "2", "b": "1", "d": ""}, read=read), opened)
    save_variables(ADMIN, "desk", VariableValues(values=read | {"b": "3"}, read=read), opened)
    assert VARIABLES.named("desk").values == {"a": "2", "b": "3", "d": ""}

    late = VariableValues(values=read | {"a": "4"}, read=read)
    for terms in (opened, Terms()):
        with pytest.raises(StaleError) as refusal:
            save_variables(ADMIN, "desk", late, terms)
    assert list(map(str, refusal.value.differences)) == ["values.a: 2 → 4"]
    save_variables(ADMIN, "desk", late, Terms(version=refusal.value.version))
    assert VARIABLES.named("desk").values == {"a": "4", "b": "3", "d": ""}

    VARIABLES.delete_named(OLGA, "desk")
    with pytest.raises(StaleError, match="has been deleted"):
        save_variables(ADMIN, "desk", late, opened)
