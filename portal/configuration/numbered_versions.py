"""For the things whose routes show their version as a number, which each save raises by one."""

from typing import Any, TypeVar

from django.db.models import Max, Model
from pydantic import BaseModel

from portal.accounts.models import AuditEntry
from portal.configuration.plans import Terms
from portal.configuration.services import Service

S = TypeVar("S", bound=BaseModel)
M = TypeVar("M", bound=Model)


class NumberedService(Service[S, M]):
    def check(self, row: Any, stored: M | None) -> None:
        """A thing that is created again goes on above all versions that its name has had.

        Each version has an audit entry, so none is higher than the number of the entry that deleted it.
        """
        if stored is None:
            deletions = AuditEntry.objects.filter(action="delete", target=self.target_of(row))
            row.version = deletions.aggregate(last=Max("pk", default=0))["last"]

    def version_of(self, row: Any) -> str:
        return str(row.version) if row else ""


def with_version(terms: Terms, number: int) -> Terms:
    """`number` is the version in a request's body, where 0 is a new thing. The parameter's comes first."""
    return terms if terms.version is not None else terms.model_copy(update={"version": str(number or "")})
