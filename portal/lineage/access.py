"""The one place that says what a role's masks hide beyond messages. For a role without masks it reads nothing.

An origin is stored before its first value. So ask after reading the values, and none is newer than the answer.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

from django.db.models import Count, Max, Q, Sum

from cep.columns import Row, Schema
from portal.accounts.restrictions import MaskRule
from portal.accounts.roles import Principal
from portal.buses.models import Bus
from portal.core.db.connections import in_thread
from portal.core.errors import ParameterError
from portal.lineage.columns import NO_MASKS, ColumnMasks
from portal.lineage.edges import Edge, Form, Holder, bus_holder
from portal.lineage.exposure import Exposure, KnownBus, Level
from portal.lineage.models import Origin

T = TypeVar("T")


def has_masks(principal: Principal) -> bool:
    return bool(principal.restriction and principal.restriction.masks)


@lru_cache(maxsize=64)
def _exposure(
    masks: tuple[MaskRule, ...], buses: tuple[tuple[str, KnownBus], ...], version: object
) -> Exposure:
    edges = [
        Edge(
            Holder(each.holder),
            each.column,
            Holder(each.source),
            tuple(each.path),
            Form(each.form),
            each.subject,
            "" if each.is_trusted else each.doubt,
        )
        for each in Origin.objects.order_by("pk")
    ]
    return Exposure(masks, edges, dict(buses))


def exposure_of(principal: Principal) -> Exposure | None:
    """Blocks on SQL. It gives the same object for as long as nothing has changed."""
    restriction = principal.restriction
    if not (restriction and restriction.masks):
        return None
    known, kinds = list(Bus.objects.all()), dict(restriction.kinds)
    # Under another kind, a mask's pattern would mean something else.
    changed = {bus.name for bus in known if kinds.get(bus.name, bus.kind) != bus.kind}
    masks = tuple(
        MaskRule(each.fields, each.bus) if each.bus in changed else each for each in restriction.masks
    )
    buses = tuple(
        (bus_holder(bus.name, bus.kind).key, KnownBus(bus.name, bus.syntax, bus.broker)) for bus in known
    )
    version = Origin.objects.aggregate(
        Count("pk"), Max("recorded"), trusted=Sum("pk", filter=Q(is_trusted=True))
    )
    return _exposure(masks, buses, tuple(version.values()))


async def read_exposure(principal: Principal) -> Exposure | None:
    return await in_thread(exposure_of, principal) if has_masks(principal) else None


def masks_in(exposure: Exposure | None, holder: Holder) -> ColumnMasks:
    return ColumnMasks(exposure, holder) if exposure else NO_MASKS


async def read_masks(principal: Principal, holder: Holder) -> ColumnMasks:
    return masks_in(await read_exposure(principal), holder)


async def refuse_guesses(principal: Principal, holder: Holder, schema: Schema, rows: Sequence[Row]) -> None:
    """Whether a written value joins a group or starts one would tell whether it was guessed right."""
    masks = await read_masks(principal, holder)
    for index, (name, _) in enumerate(schema if masks else ()):
        if masks.level(name) is Level.MASKED and any(row[index] is not None for row in rows):
            raise ParameterError(
                name, f"{name} is masked for your role, so it cannot be written; leave it out"
            )


def under_masks(principal: Principal, read: Callable[[Exposure | None], T]) -> T:
    """For a read that needs its masks first. It is done again if they have changed meanwhile."""
    exposure = exposure_of(principal)
    while True:
        found, before, exposure = read(exposure), exposure, exposure_of(principal)
        if exposure is before:
            return found
