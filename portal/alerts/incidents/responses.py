"""What operators do about incidents."""

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from bus.errors import BusboardError
from bus.masks import MASK
from bus.times import SECOND_US, now_us, to_datetime
from portal.accounts.audit import audit
from portal.accounts.roles import Principal, Role
from portal.alerts import schemas
from portal.alerts.incidents import transitions
from portal.alerts.incidents.changes import announce
from portal.alerts.incidents.listings import clock_time, find_incident
from portal.alerts.incidents.masks import rule_masks
from portal.alerts.models import Event, Incident, Rule, Silence
from portal.core.errors import NotFoundError, ParameterError
from portal.core.http.parameters import pick, time_parameter
from portal.lineage.access import exposure_of

_MOST_SILENCES = 1000


def _open_incident(principal: Principal, incident_id: int) -> Incident:
    principal.require(Role.OPERATOR)
    incident = find_incident(principal, incident_id)
    if incident.ended:
        raise BusboardError(f"incident {incident_id} has cleared already")
    return incident


@transaction.atomic
def acknowledge(principal: Principal, incident_id: int, note: str) -> None:
    incident = _open_incident(principal, incident_id)
    Incident.objects.filter(pk=incident.pk).update(
        acknowledged=timezone.now(), acknowledged_by=principal.name, note=note
    )
    Event.objects.create(
        incident=incident, kind="acknowledged", time_us=now_us(), actor=principal.name, note=note
    )
    audit(principal, "acknowledge", f"rule {incident.rule_name}", f"incident {incident.pk}: {note}")
    announce()


@transaction.atomic
def close(principal: Principal, incident_id: int, note: str) -> None:
    incident = _open_incident(principal, incident_id)
    if incident.rule:
        transitions.close(
            incident.rule, Incident.objects.filter(pk=incident.pk), principal.name, note or "Closed by hand."
        )
    audit(principal, "close", f"rule {incident.rule_name}", f"incident {incident.pk}: {note}")


def _open_silences(principal: Principal) -> QuerySet[Silence]:
    principal.require(Role.VIEWER)
    return principal.granted_rows("alerts", Silence.objects.select_related("rule"), "rule__name")


def list_silences(principal: Principal) -> schemas.SilenceList:
    silences = list(_open_silences(principal).filter(until__gt=timezone.now()).order_by("until"))
    exposure = exposure_of(principal)
    items = [
        schemas.SilenceInfo(
            id=each.pk,
            rule=each.rule.name if each.rule else "",
            key=rule_masks(exposure, each.rule_id).record(msgspec.json.decode(each.key)),
            until=clock_time(each.until) or "",
            created_by=each.created_by,
            note=each.note,
        )
        for each in silences
    ]
    return schemas.SilenceList(items=items, next=None)


@transaction.atomic
def add_silence(principal: Principal, spec: schemas.SilenceDraft) -> None:
    principal.require(Role.OPERATOR)
    rules = principal.granted("alerts", {each.name: each for each in Rule.objects.all()})
    rule = pick("rule", spec.rule, rules) if spec.rule else None
    if principal.restriction and not rule:
        raise principal.refusal("a silence of all rules")
    masks = rule_masks(exposure_of(principal), rule.pk if rule else None)
    # Whether an incident is then silenced would tell whether the value was guessed right.
    for name in (
        name for name, value in spec.key.items() if masks and MASK in (value, masks.value(name, value))
    ):
        raise ParameterError(
            "key", f"{name[:80]} is masked for your role; leave it out, or acknowledge the incident"
        )
    if not (rule or spec.key):
        raise ParameterError("rule", "this would silence everything; name a rule, a key or both")
    until_us = time_parameter("until", spec.until, now_us() + round(spec.duration * SECOND_US))
    if until_us <= now_us():
        raise ParameterError("until", "a silence ends in the future; give a later `until`, or a `duration`")
    if Silence.objects.filter(until__gt=timezone.now()).count() >= _MOST_SILENCES:
        raise BusboardError(f"there are {_MOST_SILENCES:,} silences; end some, or silence a whole rule")
    key, until = transitions.json_text(spec.key), to_datetime(until_us)
    Silence.objects.create(rule=rule, key=key, until=until, created_by=principal.name, note=spec.note)
    audit(principal, "silence", f"rule {rule or '(any)'}", f"{key} until {clock_time(until)}: {spec.note}")
    announce()


@transaction.atomic
def end_silence(principal: Principal, silence_id: int) -> None:
    principal.require(Role.OPERATOR)
    silence = _open_silences(principal).filter(pk=silence_id).first()
    if silence is None:
        raise NotFoundError(f"there is no silence {silence_id}; it may have ended")
    audit(principal, "end silence", f"rule {silence.rule or '(any)'}", silence.key)
    silence.delete()
    announce()
