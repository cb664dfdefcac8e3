"""From a definition to something that runs. Every mistake that can be found beforehand is found here."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from bus.codecs import UNBOUND, Decoder
from bus.errors import BusboardError
from bus.message import Message
from bus.programs.definition import Program, ProgramError, Response
from bus.programs.markers import Markers
from bus.programs.publisher import Publisher, control_filter, naming
from bus.programs.subscriber import Reaction, Subscriber
from bus.text.durations import read_seconds
from bus.transports.base import BusKind
from cep.expressions import MessageExpression
from cep.filters import FilterSpec, MessageFilter
from cep.programs.mappings import Mapper

_LONGEST_DELAY_SECONDS = 86_400


def build(program: Program, kind: BusKind, decoder: Decoder = UNBOUND) -> Publisher | Subscriber:
    program.refuse_other_kinds_settings()
    if program.certified:
        with naming("certified"):
            program.certified.check()
    if program.kind == "publisher":
        return Publisher(program, kind)
    syntax, markers, reactions = kind.syntax, Markers(program.variables, seed=program.seed), []
    with naming("subject"):
        program = program.model_copy(update={"subject": syntax.trim(markers.reader(program.subject)())})
        syntax.check_pattern(program.subject)
    with naming("the filter"):
        spec = FilterSpec("", program.text, program.regex, program.where, program.invert)
        if program.invert and spec == FilterSpec(invert=True):
            raise ProgramError("there is nothing to invert; give text, regex or where")
        select = MessageFilter(spec, syntax, decoder).select
    for number, response in enumerate(program.responses, 1):
        with naming(f"response {number}"):
            if program.kind == "subscriber" and (response.when or response.delay or response.fields):
                raise ProgramError(
                    "conditions, delays and fields are a simulator's; change the kind to simulator"
                )
            reactions.append(_reaction(number, response, markers, decoder))
    is_last = _condition("stop_when", program.stop_when, decoder)
    hears, control = syntax.matcher([program.subject]), control_filter(program, syntax)
    return Subscriber(program, markers, reactions, hears, select, is_last, control)


def _reaction(number: int, response: Response, markers: Markers, decoder: Decoder) -> Reaction:
    if not (response.reply or response.forward):
        raise ProgramError("it goes nowhere; mark it `reply: true`, `forward: true` or both")
    if response.forward and not (response.subject or "$subject" in response.fields):
        raise ProgramError("it is forwarded, but has no subject; give one")
    make, applies = Mapper(response, markers, decoder), _condition("when", response.when, decoder)
    delay = _delay(response.delay, decoder)
    return Reaction(number, response.reply, response.forward, make, applies, delay, make.chosen_headers)


def _condition(setting: str, text: str, decoder: Decoder) -> Callable[[Message], bool] | None:
    if not text.strip():
        return None
    with naming(setting):
        evaluate = MessageExpression(text, decoder).evaluate
    return lambda message: evaluate(message) is True


def _delay(text: str, decoder: Decoder) -> Callable[[Message], float] | None:
    if not text.strip():
        return None
    with suppress(BusboardError):
        fixed = read_seconds(text)
        return lambda message: fixed
    with naming("delay, which is neither a length such as 250ms nor an expression"):
        evaluate = MessageExpression(text, decoder).evaluate

    def seconds(message: Message) -> float:
        value = evaluate(message)
        value = value.total_seconds() if isinstance(value, timedelta) else value
        if not isinstance(value, int | float) or not value <= _LONGEST_DELAY_SECONDS:
            raise ProgramError(f"the delay {text!r} is {value!r}; make it a number of seconds, up to a day")
        return value

    return seconds
