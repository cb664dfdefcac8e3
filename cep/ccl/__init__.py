"""The query language and its engine; docs/queries.md is the manual. Nothing here does I/O or reads a clock.

Text becomes statements (parser). A SELECT is checked against the streams (scope, inference, selection) and
becomes a Plan (planner), which builds three stages for each Engine:

    feed (feeds, joins, matching)  ->  results (results, aggregates)  ->  output (output)

The feed says which rows enter and leave, the results stage makes result rows of them, and the output stage
says when those are given. The engine merges the inputs with the stages' timers into one order of events.
"""

from cep.ccl.engine import Engine
from cep.ccl.errors import CclError, StateLimitError
from cep.ccl.parser import check_keep, parse_program
from cep.ccl.planner import Plan, plan_select
from cep.ccl.syntax import CreateStream, Select, StreamShape
from cep.ccl.words import ccl_vocabulary

__all__ = [
    "CclError",
    "CreateStream",
    "Engine",
    "Plan",
    "Select",
    "StateLimitError",
    "StreamShape",
    "ccl_vocabulary",
    "check_keep",
    "parse_program",
    "plan_select",
]
