from collections.abc import Sequence
from typing import Any

import msgspec
from django.db import models

from bus.errors import BusboardError
from bus.message import Message
from portal.core.db.validators import validate_name

# Version 2 added attributes at the end of a message, so version 1 is read as it is.
_FIRST_FORMAT, _FORMAT = b"\x01", b"\x02"
_decode = msgspec.msgpack.Decoder(list[Message]).decode


class MessageList(models.Model):
    name = models.CharField(max_length=64, unique=True, validators=[validate_name])
    owner = models.CharField(max_length=200, blank=True)
    version = models.PositiveIntegerField(default=0, editable=False)
    changed = models.DateTimeField(auto_now=True)
    count = models.PositiveIntegerField("messages", default=0, editable=False)
    # A byte for the format's version, then the messages as MessagePack.
    content = models.BinaryField(default=_FIRST_FORMAT + b"\x90")

    class Meta:
        ordering = ["name"]
        verbose_name = "list"

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        self.version += 1
        super().save(**options)

    def messages(self) -> list[Message]:
        content = memoryview(self.content).cast("B")
        if content[:1] not in (_FIRST_FORMAT, _FORMAT):
            raise BusboardError(f"list {self} was saved by a later Busboard; upgrade this one")
        return _decode(content[1:])

    def hold(self, messages: Sequence[Message]) -> None:
        self.content, self.count = _FORMAT + msgspec.msgpack.encode(messages), len(messages)


class ComparisonRules(models.Model):
    name = models.CharField(max_length=64, unique=True, validators=[validate_name])
    # As bus.comparison.read_rules takes them.
    settings = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ["name"]
        verbose_name = "comparison"

    def __str__(self) -> str:
        return self.name
