"""A cube's further partitions, which follow its first. While it has none, the first's checkpoint is the whole's."""

from collections.abc import Iterable

import msgspec
from django.db.models import QuerySet

from bus.errors import BusboardError
from portal.metrics.cubes.checkpoints import Backfill, CubeCheckpoint, ObserverProgress
from portal.metrics.models import CubeShare, CubeState, Schema


def stored_checkpoint(row: Schema) -> CubeCheckpoint:
    stored = CubeState.objects.filter(schema=row.pk).values_list("checkpoint", flat=True).first()
    return CubeCheckpoint.from_json(stored or {})


def followers_of(row: Schema) -> list[CubeCheckpoint]:
    stored = CubeShare.objects.filter(schema=row.pk).values_list("checkpoint", flat=True)
    return list(map(CubeCheckpoint.from_json, stored))


def outdated_shares(row: Schema) -> QuerySet[CubeShare]:
    return CubeShare.objects.filter(schema=row.pk).exclude(revision=row.revision)


def split(row: Schema, whole: CubeCheckpoint) -> None:
    """In the first partition's transaction."""
    version = CubeState.objects.get(schema=row.pk).version
    whole.observed = whole.observed or ObserverProgress(whole.time.watermark_us, version)
    start = msgspec.structs.replace(whole, set_aside=0, observed=None).to_json()
    CubeShare.objects.bulk_create(
        CubeShare(schema=row.pk, index=index, count=row.partitions, revision=row.revision, checkpoint=start)
        for index in range(1, row.partitions)
    )


def join_outdated(row: Schema, first: CubeCheckpoint) -> None:
    """Makes `first` the whole's again. The others must have been brought up to it."""
    if not (shares := list(outdated_shares(row))):
        return
    first.fills = _confined(first.fills, 0, shares[0].count)
    for share in shares:
        own = CubeCheckpoint.from_json(share.checkpoint)
        if own.positions != first.positions:
            raise BusboardError(f"partition {share.index + 1} has yet to count its last facts")
        first.set_aside += own.set_aside
        first.fills += _confined(own.fills, share.index, share.count)
    outdated_shares(row).delete()


def _confined(fills: Iterable[Backfill], index: int, count: int) -> list[Backfill]:
    """To the keys of the partition that has got so far with them. Those that leaves no keys are dropped."""
    return [
        msgspec.structs.replace(fill, shares=list(dict.fromkeys([*fill.shares, (index, count)])))
        for fill in fills
        if not any(each[1] == count and each[0] != index for each in fill.shares)
    ]
