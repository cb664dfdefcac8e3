from dataclasses import dataclass
from enum import StrEnum

from bus.errors import BusboardError


class ForbiddenError(BusboardError):
    pass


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

    @property
    def view(self) -> object:
        """Equal for all who may read the same, so that they can share what is read."""
        return self.role

    def require(self, role: Role) -> None:
        ranks = list(Role)
        if ranks.index(self.role) < ranks.index(role):
            raise ForbiddenError(f"this needs the {role} role, and {self.name} has {self.role}; ask an admin")
