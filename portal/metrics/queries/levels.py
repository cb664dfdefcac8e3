"""Which stored level holds the nodes of each level of a schema."""

from collections import Counter
from collections.abc import Iterator

from cep.metrics.plan import LevelPlan
from portal.lineage.services import record as record_origins
from portal.metrics.models import Schema, SchemaPlan, StoredLevel
from portal.metrics.origins import edges_of


def signatures(planned: SchemaPlan) -> Iterator[tuple[LevelPlan, str]]:
    for hierarchy in planned.hierarchies.values():
        # Hours below minutes add nothing to them, and are still a level of their own.
        earlier = Counter[str]()
        for level in hierarchy.levels:
            yield level, f"{level.signature}{earlier[level.signature]}"
            earlier[level.signature] += 1


def stored_levels(row: Schema, planned: SchemaPlan) -> dict[LevelPlan, StoredLevel]:
    """A level that the cube has not begun yet is left out."""
    stored = {each.signature: each for each in StoredLevel.objects.filter(schema=row.pk)}
    return {level: stored[signature] for level, signature in signatures(planned) if signature in stored}


def reconcile(row: Schema, planned: SchemaPlan) -> dict[int, list[str]]:
    """Makes the stored levels those of the schema as it is now. Returns the summaries that each has gained."""
    record_origins(edges_of(row))
    stored, gained = stored_levels(row, planned), {}
    StoredLevel.objects.filter(schema=row.pk).exclude(pk__in=[each.pk for each in stored.values()]).update(
        schema=None
    )
    for level, signature in signatures(planned):
        if not level.hierarchy.definition.enabled:
            continue
        record = stored.get(level) or StoredLevel(schema=row.pk, signature=signature)
        added = [name for name in level.summaries if name not in record.numbers]
        is_new = record.pk is None
        record.numbers = {name: number for name, number in record.numbers.items() if name in level.summaries}
        record.numbers |= {name: number for number, name in enumerate(added, record.next_number)}
        record.next_number += len(added)
        record.save()
        if added or is_new:
            gained[record.pk] = added
    return gained
