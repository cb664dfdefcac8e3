"""The readings of meters in SQL. They are written in the same transaction as the nodes that have their steps."""

from collections.abc import Mapping, Sequence

import msgspec

from cep.metrics import meters
from cep.metrics.meters import Reading, Shelf
from cep.metrics.plan import LevelPlan
from portal.core.db.sql import chunks
from portal.metrics.models import MeterReadings, StoredLevel
from portal.metrics.queries.keys import hashed_id, key_text


class SqlReadings:
    def __init__(
        self, levels: Mapping[LevelPlan, StoredLevel], unwritten: list[tuple[int, int, bytes]]
    ) -> None:
        self.most_readings: int | None = meters.MAX_READINGS
        self._levels, self._unwritten = levels, unwritten

    def _id(self, shelf: Shelf) -> int:
        return hashed_id((self._levels[shelf.level].pk, shelf.number, shelf.is_newest), key_text(shelf.meter))

    def load(self, shelves: Sequence[Shelf]) -> dict[Shelf, list[Reading]]:
        by_id = {self._id(shelf): shelf for shelf in shelves}
        return {
            by_id[each]: msgspec.msgpack.decode(data)
            for some in chunks(list(by_id))
            for each, data in MeterReadings.objects.filter(id__in=some).values_list("id", "readings")
        }

    def store(self, shelf: Shelf, readings: list[Reading]) -> None:
        self._unwritten.append(
            (self._id(shelf), self._levels[shelf.level].pk, msgspec.msgpack.encode(readings))
        )
