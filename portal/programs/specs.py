"""Programs, their variables and their databases, as users write them."""

from typing import Annotated

from pydantic import Field

from bus.programs.definition import Program
from portal.configuration.specs import Name, Setting, Spec
from portal.workbench.specs import Owner


class VariablesSpec(Spec):
    name: Name
    values: Annotated[dict[str, str], Setting(rows=16, placeholder="desk = bond")] = Field(
        {}, max_length=1000, title="Variables", description="Each name with its value."
    )


class DatabaseSpec(Spec):
    name: Name
    url: Annotated[str, Setting(is_secret=True)] = Field(
        min_length=1,
        title="URL",
        description="`sqlite:////path/to/file` or `postgresql://user:password@host/name`. It is stored encrypted; "
        "`env:NAME` reads it from that variable instead. Every operator can read all that this connection can.",
    )


class ProgramSpec(Program):
    """With what a program has only in an installation."""

    name: Name
    enabled: Annotated[bool, Setting(beside_previous=True)] = Field(
        True,
        description="It runs, unless it has finished. Left out, a program that somebody has stopped stays so.",
    )
    owner: Owner

    def definition(self) -> Program:
        return Program(**{name: getattr(self, name) for name in Program.model_fields})
