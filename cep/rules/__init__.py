"""Rules: docs/alerts.md is the manual. Nothing here reads a clock, so live runs and backtests agree.

A definition is compiled against what it watches (definition). A Judge is the state machine of one rule (judge);
`levels` feeds judges from a hierarchy. A package that supplies an action needs only the names below.
"""

from cep.rules.actions import Action, ActionError, ActionParameter, Alert, Notice

__all__ = ["Action", "ActionError", "ActionParameter", "Alert", "Notice"]
