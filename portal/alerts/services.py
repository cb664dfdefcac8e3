"""From a draft to a stored rule, and back."""

from itertools import count

from django.core.exceptions import ValidationError
from django.db import transaction

from bus.errors import BusboardError
from cep.ccl.errors import unknown
from cep.rules.definition import CompiledRule, RuleError
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.alerts.models import Destination, Rule, Schedule
from portal.alerts.notices.destinations import configure
from portal.alerts.rules.drafts import ActionDraft, RuleDraft
from portal.alerts.rules.sources import source_of
from portal.core.encryption import STORED
from portal.core.encryption import shown as shown_secrets
from portal.core.errors import ForbiddenError
from portal.core.http.parameters import pick
from portal.runtime.component import revision_of


def schedule_of(draft: RuleDraft) -> Schedule | None:
    schedules = {each.name: each for each in Schedule.objects.all()} if draft.schedule else {}
    if draft.schedule and draft.schedule not in schedules:
        raise RuleError("schedule", unknown("schedule", draft.schedule, schedules, "an admin can add it"))
    return schedules.get(draft.schedule)


def fill(rule: Rule, draft: RuleDraft) -> None:
    """Makes the unsaved rule what the draft says, or raises RuleError."""
    draft.check()
    if "\0" in f"{draft.set}{draft.clear}{draft.description}{draft.owner}":
        raise RuleError("set", "the rule holds a character that cannot be stored; remove it")
    if rule.built_in and rule.pk and draft.monitor != rule.draft.monitor:
        raise RuleError(
            "monitor", f"{rule} is built in, and watches {rule.draft.monitor}; add a rule of your own"
        )
    source = source_of(draft)
    rule.schema, rule.stream, rule.schedule = source.schema, source.stream, schedule_of(draft)
    CompiledRule(draft.definition(None), source.watched)
    own = {each.name: each for each in Destination.objects.filter(rule=rule.pk)} if rule.pk else {}
    named = {each.name: each for each in Destination.objects.filter(rule=None)} if draft.actions else {}
    taken = {action.destination for action in draft.actions}
    free_names = (name for number in count(1) if (name := f"{rule.name}#{number}") not in taken)
    actions, kept = [], {}
    for number, action in enumerate(draft.actions, 1):
        try:
            if action.params is not None or not action.destination:
                if action.destination and action.destination not in own:
                    raise BusboardError("give either a destination, or an action with params")
                name = action.destination or next(free_names)
                kept[name] = own.get(name) or Destination(name=name)
                configure(kept[name], action.action, action.params or {}, source.watched.names)
            elif (name := action.destination) in own:
                kept[name] = own[name]
            elif name not in named:
                raise BusboardError(unknown("destination", name, named, "an admin can add it"))
        except BusboardError as error:
            raise RuleError("actions", f"action {number}: {error}") from None
        actions.append(action.model_copy(update={"destination": name, "action": "", "params": None}))
    stored = draft.model_copy(update={"actions": actions, "level": source.level.name if source.level else ""})
    rule.settings = stored.model_dump(exclude_defaults=True, exclude={"name", "enabled"})
    rule.enabled, rule.source, rule.own_destinations = (
        draft.enabled,
        source.fingerprint(draft),
        list(kept.values()),
    )
    rule.destinations_digest = revision_of(
        [(each.action, each.plain_params, each.encrypted_params) for each in kept.values()]
    )
    vars(rule).pop("draft", None)


def shown_draft(
    rule: Rule, destinations: dict[str, Destination], *, with_params: bool, with_variables: bool = True
) -> RuleDraft:
    """An editor that hides a secret's field gets no variables: it would send them back as if entered again."""

    def shown(action: ActionDraft) -> ActionDraft:
        destination = destinations.get(action.destination)
        if not (with_params and destination and destination.rule_id):
            return action
        hidden = {} if with_variables else dict.fromkeys(shown_secrets(destination.encrypted_params), STORED)
        return action.model_copy(
            update={"action": destination.action, "params": destination.shown_params | hidden}
        )

    return rule.draft.model_copy(update={"actions": list(map(shown, rule.draft.actions))})


@transaction.atomic
def save_rule(principal: Principal, draft: RuleDraft, *, may_replace: bool) -> Rule:
    """Operators keep rules of their own, which send to the destinations that admins have set."""
    principal.require(Role.OPERATOR)
    rule = Rule.objects.select_for_update().filter(name=draft.name.replace("\0", "")).first() or Rule(
        name=draft.name
    )
    if rule.pk and not may_replace:
        raise RuleError("name", f"there is a rule {rule} already; choose another name")
    if rule.pk:
        principal.require_owner(f"rule {rule}", rule.draft.owner)
    if principal.role is not Role.ADMIN and any(
        each.params is not None or each.action for each in draft.actions
    ):
        raise ForbiddenError("only admins set destinations; name one that an admin has set")
    is_own_choice = principal.role is Role.ADMIN and (draft.owner or rule.pk)
    try:
        Rule._meta.get_field("name").clean(rule.name, rule)  # type: ignore[union-attr]
    except ValidationError as error:
        raise RuleError("name", error.messages[0]) from None
    fill(rule, draft if is_own_choice else draft.model_copy(update={"owner": principal.name}))
    audit(principal, "change" if rule.pk else "create", f"rule {rule}", f"set: {draft.set}")
    rule.save()
    return rule


@transaction.atomic
def delete_rule(principal: Principal, name: str) -> None:
    principal.require(Role.OPERATOR)
    rule = pick("rule", name, {each.name: each for each in Rule.objects.all()})
    principal.require_owner(f"rule {rule}", rule.draft.owner)
    if rule.built_in:
        raise BusboardError(f"{rule} is built in; disable it instead")
    audit(principal, "delete", f"rule {rule}")
    rule.delete()
