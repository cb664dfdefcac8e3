"""Assets in SQL."""

from collections.abc import Mapping

import msgspec
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from cep.metrics.assets import AssetRule, AssetUpdate
from cep.metrics.plan import Key
from portal.core.db.sql import upsert
from portal.metrics.models import Asset
from portal.metrics.queries.keys import hashed_id, key_text


def kind_of(rule: AssetRule) -> str:
    return f"{rule.hierarchy.path} {[each.attribute for each in rule.dimensions]}"


def assets_of(schema_id: int, rule: AssetRule) -> QuerySet[Asset]:
    return Asset.objects.filter(schema=schema_id, kind=kind_of(rule))


def stored_deletions(schema_id: int, rule: AssetRule) -> dict[Key, int]:
    deleted = assets_of(schema_id, rule).filter(deleted_at__isnull=False).values_list("key", "deleted_at")
    return {rule.key_from_json(msgspec.json.decode(text)): number or 0 for text, number in deleted}


def store_asset_updates(schema_id: int, rule: AssetRule, asset_updates: Mapping[Key, AssetUpdate]) -> None:
    kind, now = kind_of(rule), connection.ops.adapt_datetimefield_value(timezone.now())
    # By how many of the status and the deletion the facts gave. What they did not give stays.
    rows: list[list[tuple[object, ...]]] = [[], [], []]
    for key, (status, deleted_at) in asset_updates.items():
        text = key_text(key)
        said = [
            each for each in (None if status is None else key_text([status]), deleted_at) if each is not None
        ]
        rows[len(said)].append(
            (hashed_id(f"{schema_id} {kind}", text), schema_id, kind, text, now, now, *said)
        )
    for count, some in enumerate(rows):
        updated = ["last_seen", *["status", "deleted_at"][:count]]
        upsert(Asset, some, unique=["id"], kept=["schema", "kind", "key", "first_seen"], updated=updated)
