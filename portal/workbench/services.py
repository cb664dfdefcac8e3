from collections import Counter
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
from bus.text.counts import counted
from portal.accounts.roles import Principal, Role
from portal.configuration.changes import Consequences
from portal.configuration.numbered_versions import NumberedService
from portal.configuration.plans import PLAIN, Effect, Loss, Plan, Terms
from portal.configuration.services import SERVICES, Service
from portal.configuration.specs import validated
from portal.workbench.models import ComparisonRules, MessageList
from portal.workbench.specs import ComparisonSpec, ListSpec

# A YAML file may have 4 MiB in all.
_MAX_EXPORTED_BYTES = 256 * KIB


class Lists(NumberedService[ListSpec, MessageList]):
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

    def consequences(self, stored: MessageList, row: MessageList | None) -> Consequences:
        """A message in the place of another is an edit, so only a list that gets shorter loses some."""
        target, fewer = self.target_of(stored), stored.count - (row.count if row else 0)
        if fewer > 0:
            of = counted(stored.count, "message")
            yield Loss(target, f"{fewer:,} of its {of}" if fewer < stored.count else f"its {of}", fewer)
        if row and "content" not in row.get_deferred_fields():
            gone = Counter(map(msgspec.msgpack.encode, stored.messages()))
            gone -= Counter(map(msgspec.msgpack.encode, row.messages()))
            if replaced := gone.total() - max(fewer, 0):
                yield Effect(target, f"this replaces {counted(replaced, 'message')}")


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
def save_list(principal: Principal, name: str, messages: Iterable[Message], terms: Terms = PLAIN) -> Plan:
    spec = validated(ListSpec, {"name": name, "messages": list(messages)})
    spec.owner = "" if LISTS.find(spec) else principal.name
    return LISTS.save(principal, spec, f"messages: {len(spec.messages or ()):,}", terms=terms)


def save_comparison(principal: Principal, name: str, rules: object, terms: Terms = PLAIN) -> Plan:
    spec = validated(ComparisonSpec, {"name": name, **_without_defaults(rules)})
    return COMPARISONS.save(principal, spec, terms=terms)
