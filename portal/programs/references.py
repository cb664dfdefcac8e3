"""From the names in a program to what they stand for in this installation."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from bus.codecs import UNBOUND
from bus.programs import definition
from bus.programs.definition import MAX_MESSAGES, ProgramError, Template
from bus.programs.publisher import Publisher, naming
from bus.programs.subscriber import Subscriber
from bus.transports import KINDS
from cep.expressions.comparisons import as_stored
from cep.programs import build
from portal.buses.access import find_bus
from portal.buses.decoders import decoder_of
from portal.buses.models import LOCAL_BUS, Bus
from portal.buses.options import set_options
from portal.core.encryption import STORED
from portal.core.http.parameters import pick
from portal.programs.formats.rows import Rows, select_rows
from portal.programs.models import Database, VariableSet
from portal.workbench.models import ComparisonRules
from portal.workbench.services import list_messages

Row = TypeVar("Row")


def find(noun: str, name: str, rows: Iterable[Row]) -> Row:
    return pick(noun, name, {str(each): each for each in rows})


def own_bus(program: definition.Program, secrets: str, saved: Mapping[str, str] | None = None) -> Bus:
    """Its own transport settings, as a bus that is never saved. `saved` are those that an edit replaces."""
    options = dict(program.transport)
    with naming("transport"):
        kind = pick(
            "kind",
            options.pop("kind", "").lower(),
            {name: each for name, each in KINDS.items() if each.options},
        )
        for name in options:
            pick("option", name, {option.name: option for option in kind.options})
        bus = Bus(name=program.name, kind=kind.name, writable=True, encrypted_options=secrets)
        bus.options = {
            name: value for name, value in (options if saved is None else saved).items() if value != STORED
        }
        set_options(bus, options)
    return bus


def bus_of(program: definition.Program, secrets: str = "", saved: Mapping[str, str] | None = None) -> Bus:
    return (
        own_bus(program, secrets, saved)
        if program.transport and not program.bus
        else find_bus(program.bus or LOCAL_BUS)
    )


def connection_of(program: definition.Program, secrets: str = "") -> Bus:
    """For a program that is about to run."""
    bus = bus_of(program, secrets)
    if not bus.enabled or not (bus.writable or (program.kind != "publisher" and not program.responses)):
        state, fix = ("read-only", "writable") if bus.enabled else ("disabled", "enabled")
        raise ProgramError(
            f"bus {bus.name!r} is {state}; an admin can change that, in YAML with `{fix}: true`"
        )
    return bus


def self_contained(program: definition.Program, chosen: dict[str, Any]) -> definition.Program:
    """With its saved list, its set of variables and its comparison rules in it."""
    whole = program.model_copy(update={"message_list": "", "variable_set": "", "comparison": ""})
    for saved, own in (("message_list", "messages"), ("comparison", "rules"), ("select", "rows")):
        if getattr(program, saved) and getattr(program, own):
            raise ProgramError(f"{saved} and {own} are both given; keep one")
    if program.message_list:
        if len(messages := list_messages(program.message_list)) > MAX_MESSAGES:
            raise ProgramError(
                f"a program sends a list of up to {MAX_MESSAGES:,} messages; replay a longer one"
            )
        whole.messages = list(map(Template.of, messages))
    if program.comparison:
        whole.rules = find("comparison", program.comparison, ComparisonRules.objects.all()).settings
    set_name = chosen.get("variable_set") or program.variable_set
    of_the_set = find("set of variables", set_name, VariableSet.objects.all()).values if set_name else {}
    whole.variables = program.variables | of_the_set | chosen.get("variables", {})
    return whole


def rows_from(database: str, select: str) -> Rows:
    return select_rows(find("database", database, Database.objects.all()).url(), select)


def prepare(program: definition.Program, bus: Bus, chosen: dict[str, Any]) -> Publisher | Subscriber:
    """It blocks, and raises what is wrong before anything is sent."""
    whole = self_contained(program, chosen)
    if whole.select:
        with naming("select"):
            whole.rows = rows_from(whole.database, whole.select)
            if not whole.rows:
                raise ProgramError("it gives no rows, so there is nothing to send")
    with as_stored():
        runner = build(whole, bus.bus_kind, decoder_of(bus) if bus.pk else UNBOUND)
    runner.rehearse()
    return runner
