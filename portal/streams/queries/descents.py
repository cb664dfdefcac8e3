"""Which stored state each statement of a changed query goes on from, and through which changes.

The worker that hands the state over and the plan of a change both ask this, so they cannot disagree. State passes
through every version that it has missed, so it makes no difference whether a worker ran in between.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cep.ccl import Contents, Succession
from portal.streams.queries.definitions import Definition, QueryVersion
from portal.streams.queries.snapshots import SnapshotHead


class Origin(NamedTuple):
    """A statement as it last ran."""

    name: str
    definition: Definition
    snapshots: Sequence[str]  # one for each partition


class Descent(NamedTuple):
    definition: Definition
    origin: Origin | None  # None if it was added since
    started_us: int
    steps: tuple[Succession, ...] = ()

    def carry(self, contents: Contents) -> Contents:
        """From its origin's terms to its own, without the tables that must be read anew."""
        for step in self.steps:
            contents = step.carry(contents)
        return contents

    @property
    def tables(self) -> set[str]:
        wanted = {name for step in self.steps for name in step.tables}
        return wanted & {each.name for each in self.definition.inputs}


class Move(NamedTuple):
    """One statement in one change. It has no earlier descent if it is new, and no later name if it is removed."""

    earlier: Descent | None
    name: str | None
    succession: Succession | None


def latest_heads(heads: Mapping[str, SnapshotHead]) -> dict[str, SnapshotHead]:
    """A frozen worker may have stored one after its state was handed over."""
    latest = max((each.version_number for each in heads.values()), default=0)
    return {name: head for name, head in heads.items() if head.version_number == latest}


def descents(heads: Mapping[str, SnapshotHead], versions: Sequence[QueryVersion]) -> dict[str, Descent]:
    """For the statements of the last version, by name. The heads are of one version."""
    ran = next((each.version_number for each in heads.values()), versions[0].number)
    first = next((each for each in versions if each.number == ran), versions[-1])
    origins = {name: Origin(name, definition, []) for name, definition in first.statements.items()}
    for share, head in heads.items():
        name = share.partition("/")[0]
        definition = head.definition or first.statements.get(name)
        if definition and definition.fingerprint == head.fingerprint:
            origins[name] = Origin(
                name, definition, [*(origins[name].snapshots if name in origins else ()), share]
            )
    found = {name: Descent(each.definition, each, first.started_us) for name, each in origins.items()}
    for version in [each for each in versions[:-1] if each.number > ran] + [versions[-1]]:
        found = {
            name: _descent(earlier, succession, version, name)
            for earlier, name, succession in moves(found, version.statements)
            if name
        }
    return found


def _descent(earlier: Descent | None, step: Succession | None, version: QueryVersion, name: str) -> Descent:
    if earlier is None:
        return Descent(version.statements[name], None, version.started_us)
    return earlier._replace(
        definition=version.statements[name], steps=(*earlier.steps, *filter(None, [step]))
    )


def moves(before: Mapping[str, Descent], after: Mapping[str, Definition]) -> list[Move]:
    """A statement's name tells only its place among those with its target, so the most alike are paired."""
    left, found = dict(before), dict[str, Move]()
    for name, definition in after.items():
        same = sorted((key != name, key) for key, each in left.items() if each.definition == definition)
        if same:
            found[name] = Move(left.pop(same[0][1]), name, None)
    pairs = [
        (distance, key != name, key, name, succession)
        for key, earlier in left.items()
        for name, definition in after.items()
        if name not in found
        for succession in [_succession(earlier.definition, definition)]
        if (distance := _distance(earlier.definition, definition, succession))
    ]
    for *_, key, name, succession in sorted(pairs, key=lambda pair: pair[:4]):
        if key in left and name not in found:
            found[name] = Move(left.pop(key), name, succession)
    removed = [Move(each, None, Succession(each.definition.plan, None, {})) for each in left.values()]
    return [found.get(name, Move(None, name, None)) for name in after] + removed


def _succession(old: Definition, new: Definition) -> Succession:
    return Succession(old.plan, new.plan, old.survivors(new.streams))


def _distance(old: Definition, new: Definition, succession: Succession) -> tuple[int, ...] | None:
    """None if the new one does not go on from the old."""
    unshared = {each.id for each in old.inputs} ^ {each.id for each in new.inputs}
    has_moved = old.target.id != new.target.id
    # A new target is owed the results of all the rows that a table has.
    if has_moved and (unshared or succession.risks or any(each.key for each in new.inputs)):
        return None
    if all(each.id in unshared for each in new.inputs):
        return None
    return has_moved, old.text != new.text, len(unshared), succession.risks, len(succession.remarks)
