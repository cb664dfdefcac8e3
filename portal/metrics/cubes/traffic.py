"""The facts of the built-in schema: each bus's messages, bytes and drops."""

from collections import defaultdict, deque
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter

from bus.log import Entry
from bus.log.messages import mark_of, messages_of
from bus.times import to_datetime
from cep.columns import Row
from cep.metrics.facts import MAX_KEY_CHARACTERS
from portal.buses.models import Bus
from portal.metrics.cubes.partition_store import PendingFacts
from portal.metrics.models import Schema, Series, Watch
from portal.metrics.queries.keys import read_key
from portal.metrics.queries.levels import stored_levels

MAX_PREFIXES = 1000
OTHER, UNKNOWN = "(other)", "(unknown)"

_REMEMBERED_SUBJECTS = 200_000

# A prefix, and the watched patterns that match.
_Labels = tuple[str, tuple[str, ...]]


class TrafficMeter(dict[str, _Labels]):
    """Remembers each subject's labels, so that a batch is sorted without a Python call for each message."""

    def __init__(self, bus: Bus, watched: Sequence[str], prefixes: set[str]) -> None:
        self.bus = bus
        self._watched = [(pattern, bus.syntax.matcher([pattern])) for pattern in watched]
        self._prefixes = prefixes

    def __missing__(self, subject: str) -> _Labels:
        syntax, depth = self.bus.syntax, self.bus.metrics_depth
        prefix = syntax.fold(subject)
        if prefix == subject and len(elements := syntax.split(subject)) > depth:
            prefix = syntax.below(elements[:depth])
        if prefix not in self._prefixes:
            has_room = len(self._prefixes) < MAX_PREFIXES and len(prefix) <= MAX_KEY_CHARACTERS
            prefix = prefix if has_room else OTHER
            self._prefixes.add(prefix)
        if len(self) >= _REMEMBERED_SUBJECTS:
            self.clear()
        labels = self[subject] = (
            prefix,
            tuple(pattern for pattern, matches in self._watched if matches(subject)),
        )
        return labels

    def facts(self, labels: _Labels, time: datetime, count: int, size_bytes: int) -> list[Row]:
        """In the order of the attributes in traffic.xml."""
        keys = [(labels[0], None), *((None, pattern) for pattern in labels[1])]
        return [(time, self.bus.name, *key, count, size_bytes, 0) for key in keys]

    def take(self, entry: Entry, intake: PendingFacts) -> None:
        name, facts = self.bus.name, intake.facts
        if (mark := mark_of(entry)) and mark.count:
            facts.append((to_datetime(mark.time_us), name, UNKNOWN, None, 0, 0, mark.count))
        if not (messages := messages_of(entry)):
            return
        sizes: defaultdict[_Labels, list[int]] = defaultdict(list)
        labels = map(self.__getitem__, map(attrgetter("subject"), messages))
        deque(
            map(list.append, map(sizes.__getitem__, labels), map(len, map(attrgetter("payload"), messages))),
            maxlen=0,
        )
        time = to_datetime(messages[-1].time_us)
        for own_labels, own in sizes.items():
            facts += self.facts(own_labels, time, len(own), sum(own))


def traffic_meters(row: Schema) -> list[TrafficMeter]:
    planned, watches = row.planned, list(Watch.objects.all())
    # Those of the last few days, which is how long minutes are kept.
    level = next(each for each in planned.hierarchies["Messages/BySubject"].levels if each.name == "minutes")
    prefixes: defaultdict[str, set[str]] = defaultdict(set)
    for text in Series.objects.filter(level=stored_levels(row, planned)[level].pk).values_list(
        "key", flat=True
    ):
        bus_name, prefix = read_key(level, text)
        prefixes[bus_name].add(prefix)
    return [
        TrafficMeter(
            bus,
            [each.subject for each in watches if each.bus_id == bus.pk],
            _at_depth(bus, prefixes[bus.name]),
        )
        for bus in Bus.objects.all()
    ]


def _at_depth(bus: Bus, prefixes: set[str]) -> set[str]:
    """Those of an earlier depth must not use up the room."""
    syntax = bus.syntax
    return {
        prefix
        for prefix in prefixes
        for count in [len(syntax.split(prefix))]
        if (count <= bus.metrics_depth if syntax.is_literal(prefix) else count == bus.metrics_depth + 1)
    }


def traffic_revision() -> list[object]:
    return [*Bus.objects.values_list("pk", "metrics_depth"), *Watch.objects.values_list("bus_id", "subject")]
