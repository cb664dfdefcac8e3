"""Rule evaluators that outlive their worker. They block on SQL."""

from collections.abc import Iterable
from time import monotonic

import msgspec
from django.db import transaction
from django.db.models import F

from bus.errors import BusboardError
from bus.log import FencedError
from cep.metrics.plan import json_values
from cep.rules.definition import Key
from cep.rules.evaluator import KeyState, Phase, RuleEvaluator
from portal.alerts.incidents.transitions import record
from portal.alerts.models import Incident, Rule, RuleState
from portal.alerts.rules.sources import RuleSource, compile_rule
from portal.runtime.restarts import OutdatedError

_VERSION = b"\x01"
# For this long after an outage, the time that passed while nothing ran is not taken for silence.
_GRACE_SECONDS = 5


class StoredEvaluator(RuleEvaluator):
    def __init__(self, row: Rule, source: RuleSource, epoch: int = 0, *, after_outage: bool = False) -> None:
        """`epoch` fences its writes. A cube's transaction is fenced already, and gives none."""
        self.row, self.source = row, source
        with transaction.atomic():
            self._lock_rule()
            stored, _ = RuleState.objects.select_for_update().get_or_create(
                rule=row, defaults={"started": row.started}
            )
            if stored.started != row.started:
                stored.started, stored.keys, stored.position = row.started, b"", ""
            if epoch and stored.epoch > epoch:
                raise FencedError("the lease has passed to another worker")
            stored.epoch, stored.turn = epoch, stored.turn + 1
            stored.save()
            states = _agreeing(_decode(bytes(stored.keys)), Incident.objects.filter(rule=row, ended=None))
        super().__init__(compile_rule(row, source), states)
        self.position, self._turn = stored.position, stored.turn
        self._unheard = set(states) if after_outage else set()
        self._grace_until = monotonic() + _GRACE_SECONDS

    def _lock_rule(self) -> None:
        row = self.row
        same = Rule.objects.select_for_update().filter(pk=row.pk, started=row.started, restarts=row.restarts)
        if same.values_list("settings", flat=True).first() != row.settings:
            raise OutdatedError(f"rule {row} has been changed or deleted")

    def excuse_outage(self, now_us: int) -> None:
        if self._unheard:
            self.excuse(now_us, self._unheard.__contains__)
            self._unheard = self._unheard if monotonic() < self._grace_until else set()

    @property
    def has_news(self) -> bool:
        return self.is_dirty or bool(self.transitions)

    def store(self, position: str = "") -> None:
        """In the caller's transaction. What was judged by a rule that has changed since is judged again."""
        self._lock_rule()
        changes: dict[str, object] = {"position": position}
        if self.is_dirty or self.has_seen:
            changes["keys"] = _encode(self.states)
        if not RuleState.objects.filter(rule=self.row, turn=self._turn).update(**changes):
            raise FencedError("the lease has passed to another worker")
        if self.transitions:
            record(self.row, self.rule.watched.key_names, self.take_transitions())
        self.is_dirty = self.has_seen = False


def stored_states(rule: Rule) -> dict[Key, KeyState]:
    stored = RuleState.objects.filter(rule=rule, started=rule.started).values_list("keys", flat=True)
    return _decode(bytes(stored.first() or b""))


def replace_states(rule: Rule, states: dict[Key, KeyState]) -> None:
    """The rule's evaluator starts again, to take them."""
    RuleState.objects.filter(rule=rule).update(keys=_encode(states))
    Rule.objects.filter(pk=rule.pk).update(restarts=F("restarts") + 1)


def _encode(states: dict[Key, KeyState]) -> bytes:
    """Only a pending key needs its values: it may fire before any more come."""
    return _VERSION + msgspec.json.encode(
        [
            (
                key,
                msgspec.structs.replace(
                    state, values=json_values(state.values) if state.phase is Phase.PENDING else {}
                ),
            )
            for key, state in states.items()
        ]
    )


def _decode(data: bytes) -> dict[Key, KeyState]:
    if data and not data.startswith(_VERSION):
        raise BusboardError("a rule's state is from a later Busboard; upgrade this worker")
    return dict(msgspec.json.decode(data[1:], type=list[tuple[Key, KeyState]])) if data else {}


def _agreeing(states: dict[Key, KeyState], incidents: Iterable[Incident]) -> dict[Key, KeyState]:
    """The incidents decide what is firing, since users can close them."""
    firing = {tuple(msgspec.json.decode(each.key).values()): each for each in incidents}
    for key, state in states.items():
        if state.phase is Phase.FIRING and key not in firing:
            states[key] = KeyState(seen_us=state.seen_us, is_silent=state.is_silent)
    for key, incident in firing.items():
        state = states.setdefault(key, KeyState(seen_us=incident.matched_us, for_silence=incident.no_data))
        state.phase, state.since_us, state.matched_us = Phase.FIRING, incident.since_us, incident.matched_us
        state.is_silent, state.values = incident.no_data, msgspec.json.decode(incident.values)
    return states
