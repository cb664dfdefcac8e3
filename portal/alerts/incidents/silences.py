"""A silence keeps notices back. Incidents are still recorded."""

import msgspec
from django.utils import timezone

from portal.alerts.models import Incident, Silence


class Silences:
    """Those in force now."""

    def __init__(self) -> None:
        current = Silence.objects.filter(until__gt=timezone.now()).order_by("-until")
        self._all = [(each, msgspec.json.decode(each.key).items()) for each in current]

    def covering(self, incident: Incident) -> Silence | None:
        """The one that lasts longest."""
        key = msgspec.json.decode(incident.key).items() if self._all else ()
        for silence, wanted in self._all:
            if silence.rule_id in (None, incident.rule_id) and all(pair in key for pair in wanted):
                return silence
        return None
