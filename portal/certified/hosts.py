"""A component with a ledger file runs only on the machine where it made that file."""

from functools import cached_property
from typing import Any

from portal.certified.models import Correspondent


class Pins:
    """As they are at the first question. It asks SQL once, and only if some component has a ledger."""

    @cached_property
    def _known(self) -> dict[tuple[str, str], Correspondent]:
        rows = Correspondent.objects.only("component", "name", "ledger", "host")
        return {(row.component, row.name): row for row in rows}

    def host_of(self, component: str, certified: dict[str, Any] | None) -> str:
        """Empty if it may run anywhere."""
        if not (certified and certified.get("ledger")):
            return ""
        known = self._known.get((component, certified["name"]))
        return known.host if known and known.ledger.endswith(certified["ledger"].lstrip("~")) else ""
