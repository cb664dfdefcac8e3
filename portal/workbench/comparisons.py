"""Saved comparison rules, and comparing under them."""

from typing import Any

import msgspec
from django.db import transaction

from bus.comparison import Pair, Rules, compare_lists, compare_messages, read_rules
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.core.http.parameters import pick
from portal.workbench.drafts import CompareRequest, messages_of
from portal.workbench.lists import check_name, list_messages
from portal.workbench.models import ComparisonRules
from portal.workbench.schemas import EditorComparison, EditorDifference

MAX_LISTED_DIFFERENCES = 1000
_SHOWN_CHARACTERS = 500


def all_rules() -> dict[str, ComparisonRules]:
    return {each.name: each for each in ComparisonRules.objects.all()}


def saved_rules(name: str) -> Rules:
    """No name gives the defaults."""
    return read_rules(pick("comparison", name, all_rules()).settings if name else None)


def stored_settings(given: object) -> dict[str, Any]:
    """Checked, and without what is a default."""
    settings, defaults = (
        msgspec.json.decode(msgspec.json.encode(each)) for each in (read_rules(given), Rules())
    )
    return {key: value for key, value in settings.items() if value != defaults[key]}


@transaction.atomic
def store_rules(principal: Principal, name: str, given: object) -> ComparisonRules:
    principal.require(Role.OPERATOR)
    check_name(name)
    row, is_new = ComparisonRules.objects.update_or_create({"settings": stored_settings(given)}, name=name)
    audit(principal, "create" if is_new else "change", f"comparison {name}")
    return row


@transaction.atomic
def delete_rules(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    pick("comparison", name, all_rules()).delete()
    audit(principal, "delete", f"comparison {name}")


def _shown(text: str | None, kind: str | None, other_kind: str | None) -> str | None:
    if text is None:
        return None
    short = text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS)
    return f"{short} ({kind})" if kind and kind != other_kind else short


def compare(request: CompareRequest) -> EditorComparison:
    rules, a, right = saved_rules(request.rules), messages_of(request.left), request.right
    b = list_messages(right) if isinstance(right, str) else messages_of(right)
    # Two messages are a pair however little they have in common.
    pairs = (
        [Pair(0, 0, compare_messages(a[0], b[0], rules))]
        if len(a) == len(b) == 1
        else compare_lists(a, b, rules)
    )
    result = EditorComparison(same=0, different=0, total=0, differences=[])
    for pair in pairs:
        result.same += not pair.differences
        result.different += bool(pair.differences)
        result.total += len(pair.differences)
        room = MAX_LISTED_DIFFERENCES - len(result.differences)
        result.differences += [
            EditorDifference(
                a=pair.a,
                b=pair.b,
                path=each.path,
                kind=each.kind,
                before=_shown(each.a, each.a_type, each.b_type),
                after=_shown(each.b, each.b_type, each.a_type),
            )
            for each in pair.differences[:room]
        ]
    return result
