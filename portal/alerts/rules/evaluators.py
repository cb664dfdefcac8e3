"""Rule evaluators that outlive their worker. They block on SQL."""

from collections.abc import Iterable
from time import monotonic

import msgspec
from django.db import transaction

from bus.errors import BusboardError
from bus.log import FencedError
from cep.metrics.plan import json_values
from cep.rules.definition import Key
from cep.rules.evaluator import KeyState, Phase, RuleEvaluator
from portal.alerts.incidents.transitions import record
from portal.alerts.models import Incident, Rule, RuleState
from portal.alerts.rules.sources import RuleSource, compile_rule

_VERSION = b"\x01"
# For this long after a start, the time that passed while nothing ran is not taken for silence.
_GRACE_SECONDS = 5


class StoredEvaluator(RuleEvaluator):
    def __init__(self, row: Rule, source: RuleSource, epoch: int = 0) -> None:
        """`epoch` fences its writes. A cube's transaction is fenced already, and gives none."""
        self.row, self.source, self._epoch = row, source, epoch
        with transaction.atomic():
            if not Rule.objects.filter(pk=row.pk).exists():
                raise BusboardError(f"rule {row} has been deleted")
            stored, _ = RuleState.objects.select_for_update().get_or_create(
                rule=row, defaults={"started": row.started}
            )
            if stored.started != row.started:
                stored.started, stored.keys, stored.position = row.started, b"", ""
            if epoch and stored.epoch > epoch:
                raise FencedError("the lease has passed to another worker")
            stored.epoch = epoch
            stored.save()
            states = _agreeing(_decode(bytes(stored.keys)), Incident.objects.filter(rule=row, ended=None))
        super().__init__(compile_rule(row, source), states)
        self.position = stored.position
        self._restored, self._grace_until = set(states), monotonic() + _GRACE_SECONDS

    def excuse_restart(self, now_us: int) -> None:
        if self._restored:
            self.excuse(now_us, self._restored.__contains__)
            self._restored = self._restored if monotonic() < self._grace_until else set()

    @property
    def has_news(self) -> bool:
        return self.is_dirty or bool(self.transitions)

    def store(self, position: str = "") -> None:
        """In the caller's transaction."""
        changes: dict[str, object] = {"position": position}
        if self.is_dirty:
            changes["keys"] = _encode(self.states)
        own = RuleState.objects.filter(rule=self.row)
        if not own.filter(epoch=self._epoch).update(**changes) and self._epoch and own.exists():
            raise FencedError("the lease has passed to another worker")
        if self.transitions:
            record(self.row, self.rule.watched.key_names, self.take_transitions())
        self.is_dirty = False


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
