from collections.abc import Iterable
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Length
from django.db.models.lookups import LessThanOrEqual

from bus.comparison import Rules, read_rules
from bus.limits import KIB
from bus.message import Message
from portal.accounts.roles import Principal, Role
from portal.configuration.services import SERVICES, Service, check_version
from portal.configuration.specs import validated
from portal.workbench.models import ComparisonRules, MessageList
from portal.workbench.specs import ComparisonSpec, ListSpec

# A YAML file may have 4 MiB in all.
_MAX_EXPORTED_BYTES = 256 * KIB


class Lists(Service[ListSpec, MessageList]):
    spec, model, noun, section = ListSpec, MessageList, "list", "lists"
    role = Role.OPERATOR

    def rows(self) -> QuerySet[MessageList]:
        """Without their messages, until those are asked for."""
        return MessageList.objects.defer("content")

    def find(self, spec: ListSpec) -> MessageList | None:
        return self.rows().select_for_update().filter(name=spec.name).first()

    def fill(self, row: MessageList, spec: ListSpec) -> None:
        row.name, row.owner = spec.name, spec.owner or row.owner
        if spec.messages is not None:
            row.hold(spec.messages)

    def values(self, row: MessageList) -> dict[str, Any]:
        is_small = (
            self.rows().filter(LessThanOrEqual(Length("content"), _MAX_EXPORTED_BYTES), pk=row.pk).exists()
        )
        return super().values(row) | ({"messages": row.messages()} if is_small else {})


class Comparisons(Service[ComparisonSpec, ComparisonRules]):
    spec, model, noun, section = ComparisonSpec, ComparisonRules, "comparison", "comparisons"
    role = Role.OPERATOR

    def fill(self, row: ComparisonRules, spec: ComparisonSpec) -> None:
        row.name, row.settings = spec.name, _without_defaults(spec.model_dump(exclude={"name"}))

    def values(self, row: ComparisonRules) -> dict[str, Any]:
        return {"name": row.name, **row.settings}


LISTS, COMPARISONS = Lists(), Comparisons()
SERVICES.register(LISTS)
SERVICES.register(COMPARISONS)


def _without_defaults(given: object) -> dict[str, Any]:
    settings, defaults = (
        msgspec.json.decode(msgspec.json.encode(each)) for each in (read_rules(given), Rules())
    )
    return {key: value for key, value in settings.items() if value != defaults[key]}


def list_messages(name: str) -> list[Message]:
    return LISTS.named(name).messages()


@transaction.atomic
def save_list(principal: Principal, name: str, messages: Iterable[Message], version: int) -> MessageList:
    """`version` is the one that was read, or 0 for a new list."""
    spec = validated(ListSpec, {"name": name, "messages": list(messages)})
    stored = LISTS.find(spec)
    check_version(f"list {name}", version, stored.version if stored else 0)
    spec.owner = "" if stored else principal.name
    LISTS.save(principal, spec, f"messages: {len(spec.messages or ()):,}")
    return LISTS.named(name)


def save_comparison(principal: Principal, name: str, rules: object) -> ComparisonRules:
    COMPARISONS.save(principal, validated(ComparisonSpec, {"name": name, **_without_defaults(rules)}))
    return COMPARISONS.named(name)
