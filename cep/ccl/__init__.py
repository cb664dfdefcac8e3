"""The query language and its engine; docs/queries.md is the manual. Nothing here does I/O or reads a clock.

Text becomes statements (parser). A SELECT is checked against the streams (scope, inference, selection) and
becomes a Plan (planner), which builds three stages for each Engine:

    feed (feeds, joins, matching)  ->  results (results, aggregates)  ->  output (output)

The feed says which rows enter and leave, the results stage makes result rows of them, and the output stage
says when those are given. The engine merges the inputs with the stages' timers into one order of events.
When a statement or its streams change, a Succession carries the old engine's contents over to a new one.
"""

from cep.ccl.errors import CclError, StateLimitError
from cep.ccl.language.completions import ccl_vocabulary
from cep.ccl.language.parser import check_keep, parse_program
from cep.ccl.language.syntax import CreateStream, Select, StreamShape
from cep.ccl.plans.planner import Plan, plan_select
from cep.ccl.plans.succession import Lost, Succession
from cep.ccl.runtime.contents import Contents, merged
from cep.ccl.runtime.engine import Engine

__all__ = [
    "CclError",
    "Contents",
    "CreateStream",
    "Engine",
    "Lost",
    "Plan",
    "Select",
    "StateLimitError",
    "StreamShape",
    "Succession",
    "ccl_vocabulary",
    "check_keep",
    "merged",
    "parse_program",
    "plan_select",
]
