"""What a change does to the state of queries. It also records the versions that their state has yet to pass through."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import msgspec
from redis.asyncio import Redis

from cep.ccl.errors import MAX_QUERY_ROWS, SnapshotError
from portal.configuration.amounts import from_redis, loss
from portal.configuration.changes import Consequences
from portal.configuration.plans import Effect, Loss
from portal.core.db.connections import shared_redis
from portal.streams.log.keys import statement_prefix
from portal.streams.models import Query
from portal.streams.queries.definitions import QueryVersion, earlier_versions, present_versions
from portal.streams.queries.descents import Move, descents, latest_heads, moves
from portal.streams.queries.replay import HandedOverError, replay
from portal.streams.queries.snapshots import SnapshotHead, read_heads

_NOTHING = QueryVersion(0, 0, 1, {})


def query_impacts() -> Callable[[], Consequences]:
    before = present_versions()

    def impacts() -> Iterator[Loss | Effect]:
        after = present_versions()
        for query, version in before.items():
            if after.get(query) == version:
                continue
            versions = [*earlier_versions(query), version]
            later = after.get(query, _NOTHING)
            ran, found = from_redis(partial(_weigh, query, versions, later)) or (
                0,
                _unweighed(query, version, later),
            )
            yield from found
            pending = msgspec.to_builtins([each for each in versions if each.number >= ran])
            Query.objects.filter(pk=query.pk).update(
                version_number=version.number + 1, earlier_versions=pending
            )

    return impacts


async def _weigh(
    query: Query, versions: Sequence[QueryVersion], later: QueryVersion
) -> tuple[int, Consequences]:
    """Gives the number of the version that its stored state is of, and what becomes of that state."""
    while True:
        heads = latest_heads(await read_heads(shared_redis(), statement_prefix(query)))
        ran = next((each.version_number for each in heads.values()), 0)
        with suppress(HandedOverError):
            return ran, await _consequences(shared_redis(), f"query {query}", heads, versions, later)


def _unweighed(query: Query, version: QueryVersion, later: QueryVersion) -> list[Loss]:
    steps = [each.succession for each in moves(descents({}, [version]), later.statements)]
    is_at_risk = any(step and step.risks for step in steps)
    return loss(
        f"query {query}",
        None if is_at_risk else 0,
        "row",
        ", groups and matches that its new form cannot use",
    )


async def _consequences(
    redis: Redis,
    target: str,
    heads: Mapping[str, SnapshotHead],
    versions: Sequence[QueryVersion],
    later: QueryVersion,
) -> list[Loss | Effect]:
    found: list[Loss | Effect] = []
    before = descents(heads, versions)
    for move in moves(before, later.statements):
        earlier, _, step = move
        if not (earlier and earlier.origin and earlier.origin.snapshots):
            continue
        place = _place(move, len(before))
        found += [Effect(target, each + place) for each in (step.remarks if step else ())]
        count = later.partitions if move.name and later.statements[move.name].plan.split_key else 1
        is_merged = bool(move.name) and count < len(earlier.origin.snapshots)
        if (step and step.risks) or is_merged:
            try:
                contents = earlier.carry((await replay(redis, earlier.origin)).contents)
            except SnapshotError:
                found.append(Loss(target, f"its state, whose snapshot is damaged{place}"))
                continue
            found += [
                Loss(target, text + place, amount) for text, amount in (step.losses(contents) if step else ())
            ]
            if (
                is_merged
                and (held := (step.carry(contents) if step else contents).held) > count * MAX_QUERY_ROWS
            ):
                text = f"all its {held:,} rows and groups, because they exceed the state limit of fewer partitions"
                found.append(Loss(target, text + place, held))
    return found


def _place(move: Move, statements: int) -> str:
    """Equal losses of two statements must not read as one."""
    if statements == 1 or not (move.earlier and move.earlier.origin):
        return ""
    number = int(move.earlier.origin.name.rpartition(":")[2])
    return f" (in INSERT INTO {move.earlier.definition.target.name}{f' no. {number + 1}' * bool(number)})"
