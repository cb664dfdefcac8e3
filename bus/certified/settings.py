import re
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bus.errors import BusboardError
from bus.text.durations import read_seconds

# The digit is the protocol's version.
LABEL = "Busboard-CM1"

_NAME = re.compile(r"(?=.{1,50}\Z)[A-Za-z0-9][\w-]*(?:\.[\w-]+)*", re.ASCII)


class CertifiedError(BusboardError):
    """The correspondent cannot go on. Connecting again will not help."""


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise CertifiedError(
            f"{name[:60]!r} is not a correspondent's name; use up to 50 letters, digits, hyphens, "
            "underscores and single dots, beginning with a letter or a digit"
        )


class Certification(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(default="", description="Without one, it gets a throw-away name")
    ledger: str = Field(default="", description="A file. Without one, the ledger is in memory")
    sync: bool = Field(default=True, description="Waits for the disk at each batch")
    request_old: bool = Field(default=True, description="Takes what was sent to its name before it started")
    time_limit: str = Field(default="", description="How long a message waits for its confirmations")
    listeners: list[str] = Field(default=[], description="Registered beforehand")

    def check(self) -> None:
        for name in filter(None, (self.name, *self.listeners)):
            check_name(name)
        if self.ledger and not self.name:
            raise CertifiedError("a ledger file belongs to a name; give one")
        read_seconds(self.time_limit or 0)

    @classmethod
    def read(cls, given: Any) -> "Certification":
        try:
            settings = cls.model_validate(given)
        except ValidationError as error:
            mistake, keys = error.errors()[0], ", ".join(cls.model_fields)
            raise CertifiedError(
                f"{' '.join(map(str, mistake['loc']))}: {mistake['msg'].lower()}; the keys are {keys}"
            ) from None
        settings.check()
        return settings
