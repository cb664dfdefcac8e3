import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, TypeVar

from portal.accounts.restrictions import Granted, Restriction
from portal.core.errors import ForbiddenError

if TYPE_CHECKING:
    from django.db.models import Model, QuerySet

T = TypeVar("T")
Row = TypeVar("Row", bound="Model")


class Role(StrEnum):
    """Each role may do all that the ones before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


@dataclass(frozen=True)
class Principal:
    """Whoever acts: a user, a token or the command line."""

    name: str
    role: Role
    restriction: Restriction | None = None
    # Of the restricted role, whose level `role` is.
    role_name: str = ""

    @property
    def view(self) -> object:
        """Equal for all who may read the same, so that they can share what is read."""
        return self.role, self.restriction

    def require(self, role: Role) -> None:
        ranks = list(Role)
        if ranks.index(self.role) < ranks.index(role):
            raise ForbiddenError(f"this needs the {role} role, and {self.name} has {self.role}; ask an admin")

    def enter(self, role: Role, *, admits_restricted: bool) -> None:
        """The check at the door of every route and socket topic."""
        self.require(role)
        if self.restriction and not admits_restricted:
            raise self.refusal("this part of Busboard")

    def may_change(self, owner: str) -> bool:
        """Operators change what is their own, and admins everything."""
        is_own = self.role is Role.OPERATOR and owner == self.name
        return self.role is Role.ADMIN or (is_own and not self.restriction)

    def require_owner(self, what: str, owner: str, fix: str = "ask them, or an admin") -> None:
        if not self.may_change(owner):
            raise ForbiddenError(f"{what} belongs to {owner or 'the admins'}; {fix}")

    def refusal(self, what: str) -> ForbiddenError:
        return ForbiddenError(f"the role {self.role_name} has no access to {what}; ask an admin")

    def is_granted(self, what: Granted, name: str) -> bool:
        return not self.restriction or bool(re.match(self.restriction.granted_expression(what), name))

    def granted(self, what: Granted, by_name: Mapping[str, T]) -> dict[str, T]:
        return {name: each for name, each in by_name.items() if self.is_granted(what, name)}

    def granted_rows(self, what: Granted, rows: "QuerySet[Row]", field: str = "name") -> "QuerySet[Row]":
        if not self.restriction:
            return rows
        return rows.filter(**{f"{field}__regex": self.restriction.granted_expression(what)})
