import hashlib
import re
from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from bus.errors import BusboardError
from bus.text.durations import read_seconds

# The digit is the protocol's version.
LABEL = "Busboard-CM1"

# As a ledger, in place of a file.
IN_MEMORY = ":memory:"

_SWITCH = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_NAME = re.compile(r"(?=.{1,50}\Z)[A-Za-z0-9][\w-]*(?:\.[\w-]+)*", re.ASCII)


class CertifiedError(BusboardError):
    """The correspondent cannot go on. Connecting again will not help."""


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise CertifiedError(
            f"{name[:60]!r} is not a correspondent's name; use up to 50 letters, digits, hyphens, "
            "underscores and single dots, beginning with a letter or a digit"
        )


def default_name(kind: str, name: str) -> str:
    """It has no dots, which JetStream cannot tell from underscores. A digest stands for what is cut or replaced."""
    whole = f"{kind}-{name}"
    if (plain := re.sub(r"[^A-Za-z0-9_-]", "-", whole)) == whole and len(whole) <= 50:
        return whole
    return f"{plain[:41]}-{hashlib.sha256(whole.encode(errors='replace')).hexdigest()[:8]}"


def _switched(given: Any) -> Any:
    is_on = _SWITCH.get(given.lower(), given) if isinstance(given, str) else given
    return {} if is_on is True else None if is_on is False else given


# `certified: true` is all the defaults.
AS_SWITCH = BeforeValidator(_switched)


class Certification(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(default="", description="By default its kind and its own name, as in program-billing")
    ledger: str = Field(default="", description="A file, by default one of its own; or :memory:")
    sync: bool = Field(default=True, description="Waits for the disk at each batch")
    request_old: bool = Field(default=True, description="Takes what was sent to its name before it started")
    time_limit: str = Field(default="", description="How long a message waits for its confirmations")
    listeners: list[str] = Field(default=[], description="Registered beforehand")

    @property
    def file(self) -> str:
        return "" if self.ledger == IN_MEMORY else self.ledger

    def for_component(self, kind: str, name: str) -> Self:
        """With a name and a ledger. Another name gets another ledger, since a ledger belongs to one."""
        own = default_name(kind, name)
        ledger = f"{own}.ledger" if self.name in ("", own) else f"{own}.{self.name}.ledger"
        return self.model_copy(update={"name": self.name or own, "ledger": self.ledger or ledger})

    def check(self) -> None:
        for name in filter(None, (self.name, *self.listeners)):
            check_name(name)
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
