"""Assets: the keys of an asset hierarchy. A fact can set one's status, or delete it.

Facts are counted from a schema's first. A deletion undoes the asset's facts up to and including its own.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from cep.columns import Row
from cep.metrics.plan import HierarchyPlan, Key, LevelPlan, key_from_json
from cep.metrics.schema import ASSET_DELETED, ASSET_NAME, ASSET_STATUS

# Either is taken where the hierarchy names no attribute.
USUAL_STATUS_ATTRIBUTES = ("asset_status", "status")


class AssetUpdate(NamedTuple):
    """What some facts said of one asset."""

    status: str | None
    # The number of the last fact that deleted it.
    deleted_at: int | None


class AssetDeletion(NamedTuple):
    """Deletions, as they bear on one level."""

    fact_indexes: list[int]
    key_indexes: list[int]
    deleted_at: dict[Key, int]

    def hits(self, key: Key) -> bool:
        return tuple([key[index] for index in self.key_indexes]) in self.deleted_at

    def undoes(self, fact: Row, number: int) -> bool:
        return number <= self.deleted_at.get(tuple([fact[index] for index in self.fact_indexes]), -1)


class AssetRule:
    def __init__(self, hierarchy: HierarchyPlan) -> None:
        properties, attributes = hierarchy.definition.properties, list(hierarchy.schema.attributes)
        self.hierarchy = hierarchy
        self.name = properties[ASSET_NAME]
        self.dimensions = [each for each in hierarchy.dimensions if not each.slots]
        names = [each.name for each in self.dimensions]
        if self.name in names:
            del self.dimensions[names.index(self.name) + 1 :]
        self._indexes = [attributes.index(each.attribute) for each in self.dimensions]
        candidates = [properties[ASSET_STATUS]] if ASSET_STATUS in properties else USUAL_STATUS_ATTRIBUTES
        self.status_attribute = next((name for name in candidates if name in attributes), None)
        self._status_index = attributes.index(self.status_attribute) if self.status_attribute else None
        self._deleted = properties.get(ASSET_DELETED, "deleted").casefold()

    def key_from_json(self, values: Sequence[Any]) -> Key:
        return key_from_json(self.hierarchy.schema, self.dimensions, values)

    def is_deletion(self, status: str | None) -> bool:
        return status is not None and status.strip().casefold() == self._deleted

    def sightings(self, facts: Sequence[Row], first_number: int) -> dict[Key, AssetUpdate]:
        """A fact with no status leaves it as it was, and one that does not name an asset says nothing."""
        found: dict[Key, AssetUpdate] = {}
        unseen = AssetUpdate(None, None)
        if self._status_index is None:
            keys = set(zip(*(map(itemgetter(index), facts) for index in self._indexes), strict=True))
            return {key: unseen for key in keys if key[-1] is not None}
        for number, fact in enumerate(facts, first_number):
            key = tuple([fact[index] for index in self._indexes])
            if key[-1] is not None:
                before = found.setdefault(key, unseen)
                if (status := fact[self._status_index]) is not None:
                    found[key] = AssetUpdate(
                        status, number if self.is_deletion(status) else before.deleted_at
                    )
        return found

    def erasure(self, level: LevelPlan, deleted_at: Mapping[Key, int]) -> AssetDeletion | None:
        """A level above the asset's own dimension keeps its totals, and so does its own hierarchy."""
        keyed = {each.attribute: index for index, each in enumerate(level.key_dimensions) if not each.slots}
        if not deleted_at or level.hierarchy is self.hierarchy or self.dimensions[-1].attribute not in keyed:
            return None
        shared = [at for at, each in enumerate(self.dimensions) if each.attribute in keyed]
        by_age = sorted(deleted_at.items(), key=lambda deletion: deletion[1])
        return AssetDeletion(
            [self._indexes[at] for at in shared],
            [keyed[self.dimensions[at].attribute] for at in shared],
            {tuple(key[at] for at in shared): number for key, number in by_age},
        )


def asset_rules(hierarchies: Iterable[HierarchyPlan]) -> list[AssetRule]:
    return [
        AssetRule(each) for each in hierarchies if each.definition.tracks_assets and each.definition.enabled
    ]


def deletions(sightings: Mapping[Key, AssetUpdate]) -> dict[Key, int]:
    return {key: seen.deleted_at for key, seen in sightings.items() if seen.deleted_at is not None}


def erasures(level: LevelPlan, deleted: Mapping[AssetRule, Mapping[Key, int]]) -> list[AssetDeletion]:
    return [erasure for rule, each in deleted.items() if (erasure := rule.erasure(level, each))]
