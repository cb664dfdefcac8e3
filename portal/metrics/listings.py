"""Lists of a schema's retained facts, set-aside facts and assets."""

import time
from collections.abc import Callable, Iterator

import msgspec

from bus.errors import BusboardError
from bus.times import format_time, from_datetime
from cep.columns import Row
from cep.json_rows import row_to_json
from cep.metrics.assets import AssetRule
from cep.metrics.plan import Key
from cep.metrics.slots import EARLIEST_US, LATEST_US
from portal.accounts.roles import Principal
from portal.cursors import decode_cursor, decode_numbers, encode_cursor, encode_numbers
from portal.metrics import schemas
from portal.metrics.access import OpenHierarchy, open_hierarchy, open_schema
from portal.metrics.asset_store import assets_of
from portal.metrics.models import FactBatch, SetAsideFact
from portal.metrics.retained import facts_of
from portal.parameters import time_parameter
from portal.schemas import PageParams

_PAGE_SECONDS = 2
_BATCHES_AT_ONCE = 50


def matching_facts(
    hierarchy: OpenHierarchy, prefix: Key, since_us: int, until_us: int, before: int = 2**62
) -> Iterator[tuple[int, list[tuple[int, Row]]]]:
    """For each batch, newest first: the number of its first fact, and those that match, with theirs."""
    plan, schema = hierarchy.plan, hierarchy.plan.schema
    matches: Callable[[Row], bool] = plan.fact_test(prefix, since_us, until_us)
    batches = FactBatch.objects.filter(schema=hierarchy.row.pk).order_by("-first")
    if plan.time and plan.time.name == schema.time_attribute:
        batches = batches.filter(latest_us__gte=since_us, earliest_us__lt=until_us)
    while some := list(batches.filter(first__lt=before)[:_BATCHES_AT_ONCE]):
        for batch in some:
            numbered = enumerate(facts_of(batch, schema), batch.first)
            yield (
                batch.first,
                [(number, fact) for number, fact in numbered if number < before and matches(fact)][::-1],
            )
        before = some[-1].first


def list_facts(principal: Principal, params: schemas.FactParams) -> schemas.FactList:
    hierarchy = open_hierarchy(principal, params.hierarchy)
    schema = hierarchy.plan.schema
    if not schema.retains_facts:
        raise BusboardError(
            f'schema {hierarchy.row} retains no facts; give it a <retention-policy type="fact" …/>'
        )
    span = (
        time_parameter("since", params.since, EARLIEST_US),
        time_parameter("until", params.until, LATEST_US),
    )
    (before,) = decode_numbers(params.cursor, 1) if params.cursor else (2**62,)
    page, deadline = schemas.FactList(items=[], next=None), time.monotonic() + _PAGE_SECONDS
    for first, found in matching_facts(hierarchy, hierarchy.key(params.path), *span, before):
        for number, fact in found:
            if len(page.items) == params.limit:
                return page.model_copy(update={"next": encode_numbers(number + 1)})
            page.items.append(row_to_json(fact, schema.columns))
        if time.monotonic() > deadline:
            return page.model_copy(update={"next": encode_numbers(first)})
    return page


def list_set_aside(principal: Principal, name: str, params: PageParams) -> schemas.SetAsideList:
    facts = SetAsideFact.objects.filter(schema=open_schema(principal, name).pk).order_by("-pk")
    if params.cursor:
        facts = facts.filter(pk__lte=decode_numbers(params.cursor, 1)[0])
    found = list(facts[: params.limit + 1])
    items = [
        schemas.SetAsideInfo(time=format_time(from_datetime(each.time)), reason=each.reason, fact=each.fact)
        for each in found[: params.limit]
    ]
    return schemas.SetAsideList(
        items=items, next=encode_numbers(found[-1].pk) if len(found) > params.limit else None
    )


def list_assets(principal: Principal, params: schemas.AssetParams) -> schemas.AssetList:
    hierarchy = open_hierarchy(principal, params.hierarchy)
    if not hierarchy.plan.definition.tracks_assets:
        raise BusboardError(f"{params.hierarchy} tracks no assets; give it the property asset-hierarchy")
    rule = AssetRule(hierarchy.plan)
    assets = assets_of(hierarchy.row.pk, rule).filter(key__gt=decode_cursor(params.cursor)).order_by("key")
    found = list(assets[: params.limit + 1])
    items = [
        schemas.AssetInfo(
            key=dict(
                zip((each.name for each in rule.dimensions), msgspec.json.decode(asset.key), strict=True)
            ),
            status=status,
            deleted=rule.is_deletion(status),
            first_seen=format_time(from_datetime(asset.first_seen)),
            last_seen=format_time(from_datetime(asset.last_seen)),
        )
        for asset in found[: params.limit]
        for status in msgspec.json.decode(asset.status or "[null]")
    ]
    return schemas.AssetList(
        items=items, next=encode_cursor(found[-2].key) if len(found) > params.limit else None
    )
