"""What a restricted role may see and send. Whatever it does not name is closed."""

import re
from typing import Literal, get_args

import msgspec

Granted = Literal["streams", "tables", "metrics", "alerts", "recordings", "dashboards"]
GRANTED: tuple[Granted, ...] = get_args(Granted)
EVERY_BUS = "*"


class BusRule(msgspec.Struct, frozen=True, omit_defaults=True):
    bus: str
    # None is all of them.
    subjects: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    publish: tuple[str, ...] = ()


class MaskRule(msgspec.Struct, frozen=True, omit_defaults=True):
    fields: tuple[str, ...]
    bus: str = EVERY_BUS
    subject: str = ""


class Restriction(msgspec.Struct, frozen=True):
    version: int = 1
    buses: tuple[BusRule, ...] = ()
    masks: tuple[MaskRule, ...] = ()
    # Of the buses that are named, as (name, kind). Under another kind, their patterns would mean something else.
    kinds: tuple[tuple[str, str], ...] = ()
    streams: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()
    recordings: tuple[str, ...] = ()
    dashboards: tuple[str, ...] = ()

    def rule_for(self, bus: str, kind: str) -> BusRule | None:
        rules = {rule.bus: rule for rule in self.buses}
        return rules.get(bus, rules.get(EVERY_BUS)) if dict(self.kinds).get(bus, kind) == kind else None

    def granted_expression(self, what: Granted) -> str:
        """For Python, SQLite and PostgreSQL alike. A final * stands for any ending."""
        choices = [
            f"{re.escape(name[:-1])}.*" if name.endswith("*") else re.escape(name)
            for name in getattr(self, what)
        ]
        return f"^(?:{'|'.join(choices)})$" if choices else "(?!.*)."
