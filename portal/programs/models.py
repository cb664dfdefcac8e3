import hashlib
import json
from typing import Any

import msgspec
from django.db import models

from bus.certified.settings import Certification
from bus.errors import BusboardError
from bus.programs import definition
from bus.programs.console import Tally
from bus.programs.definition import Program as Definition
from bus.transports import KINDS
from portal.core import encryption
from portal.core.db.validators import validate_name
from portal.history.models import Recording


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


class Named(models.Model):
    name = models.CharField(max_length=64, unique=True, validators=[validate_name])

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class VariableSet(Named):
    values = models.JSONField(default=dict, blank=True)


class Database(Named):
    """A connection on which operators may run SELECTs."""

    secrets = models.TextField(blank=True)

    def url(self) -> str:
        return encryption.resolve(encryption.decrypt(self.secrets)["url"])


class Program(Named):
    # A bus.programs.definition.Program, with its transport's secrets apart.
    settings = models.JSONField(default=dict)
    secrets = models.TextField(blank=True)
    owner = models.CharField(max_length=200, blank=True)
    enabled = models.BooleanField(default=False)
    # By the Stop button or its route. A file that does not say `enabled` then leaves it so.
    was_stopped = models.BooleanField(default=False, db_default=False)
    starts = models.PositiveIntegerField(default=0)
    # The variable set and the variables that its last start chose.
    chosen = models.JSONField(default=dict, blank=True)

    def definition(self) -> definition.Program:
        return definition.Program.model_validate(self.settings | {"name": self.name})

    def for_editing(self) -> Definition:
        """Without the variables of its secrets, which the editor would send back as if entered again."""
        program = self.definition()
        kind = KINDS.get(program.transport.get("kind", ""))
        secrets = (
            [each.name for each in kind.options if each.secret and each.name in program.transport]
            if kind
            else []
        )
        return (
            program.model_copy(
                update={"transport": program.transport | dict.fromkeys(secrets, encryption.STORED)}
            )
            if secrets
            else program
        )

    @property
    def certification(self) -> Certification | None:
        """With its defaults. They are not stored, so that a copy under another name gets its own."""
        given = self.settings.get("certified")
        return None if given is None else Certification(**given).for_component("program", self.name)

    @property
    def version(self) -> str:
        """Of its definition, which starting and stopping leave alone."""
        return _digest(self.settings, self.secrets, self.pk)

    @property
    def behaviour(self) -> tuple[dict[str, Any], str]:
        return {key: value for key, value in self.settings.items() if key != "description"}, self.secrets

    @property
    def run_key(self) -> str:
        """A run is of one definition and one start. Anything else that restarts the component resumes it."""
        return f"{_digest(*self.behaviour)} {self.starts}"


class Run(models.Model):
    """A program's latest."""

    program = models.OneToOneField(Program, models.CASCADE, related_name="+")
    key = models.CharField(max_length=40)
    # The lease's, while a worker runs it. One that finds another's here knows that it ended abruptly.
    epoch = models.BigIntegerField(default=0)
    has_ended = models.BooleanField(default=False)
    # A Tally as MessagePack.
    content = models.BinaryField(default=b"\x80")
    recording = models.ForeignKey(Recording, models.SET_NULL, null=True, related_name="+")

    program_id: int
    recording_id: int | None

    def __str__(self) -> str:
        return self.key

    def tally(self) -> Tally:
        tally = msgspec.msgpack.decode(self.content, type=Tally)
        if tally.version > (version := Tally().version):
            raise BusboardError("this run was stored by a later Busboard; upgrade this one")
        return msgspec.structs.replace(tally, version=version)
