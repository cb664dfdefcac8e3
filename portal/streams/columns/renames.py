"""What a `renamed` asks of a stream or a table now. A file may keep saying it after it has been carried out."""

from collections.abc import Callable, Collection, Mapping, Sequence

from cep.ccl.errors import unknown
from cep.tables.layout import OLD
from portal.configuration.changes import Change
from portal.configuration.differences import Settings
from portal.configuration.plans import Difference
from portal.configuration.specs import refusal
from portal.streams.models import HasColumns


def pending_renames(
    change: Change,
    stored: HasColumns | None,
    target: str,
    columns: Sequence[tuple[str, str]],
    renamed: Mapping[str, str],
) -> dict[str, str]:
    """Like `renamed`, the old name for each new one. For a new thing they are only remembered."""
    names, renamed = [name for name, _ in columns], {new: old for new, old in renamed.items() if new != old}
    for new, old in renamed.items():
        if new not in names:
            fix = f"write the new name first, as in {{{old}: {new}}}"
            raise refusal(
                "renamed",
                f"{new!r} is not a column; {fix}" if old in names else unknown("column", new, names),
            )
        if list(renamed.values()).count(old) > 1:
            raise refusal("renamed", f"{old!r} is given two new names; keep one")
    change.renamed |= renamed.items()
    if stored is None:
        return renamed
    had = [name for name, _ in stored.columns]
    for new, old in renamed.items():
        if old not in had and new not in had:
            raise refusal("renamed", f"{new} was {old}, but {unknown('column', old, had, 'remove this')}")
    has_followed = any(each.target == target and each.is_carried for each in change.plan.steps)
    is_swap = renamed.keys() == set(renamed.values())
    # Where the columns' places show that a swap is still to come, it is one more.
    is_due = is_swap and had != names == [_inverse(renamed).get(name, name) for name in had]
    if change.is_repeatable and not is_swap and set(had) == set(names):
        return {}
    may_be_done = (has_followed and not change.is_carrying) or (change.is_repeatable and not is_due)
    return {
        new: old
        for new, old in renamed.items()
        if old in had and not (may_be_done and stored.former_names.get(new) == old)
    }


def stated_renames(change: Change, row: HasColumns) -> dict[str, str]:
    """Those of a stream or table that the change's files speak of, whether now or again, here or upstream."""
    stated = change.renamed | {(OLD + new, OLD + old) for new, old in change.renamed}
    return {
        new: old for new, old in row.former_names.items() if (new, old) in stated and change.is_repeatable
    }


def replacements(renamed: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """The new name for each old one that no column has any more, so that it can mean nothing else."""
    return {old: new for new, old in renamed.items() if old not in names}


def column_differences(
    before: Settings,
    after: Settings,
    renamed: Mapping[str, str],
    compare: Callable[[Settings, Settings], list[Difference]],
) -> list[Difference]:
    """A renamed column is one line, and not one that goes and one that comes."""
    new_names = _inverse(renamed)
    columns = {new_names.get(name, name): kind for name, kind in dict(before["columns"]).items()}
    names = [Difference("name of a column", old, new) for old, new in new_names.items()]
    return [*names, *compare({**before, "columns": columns} if renamed else before, after)]


def _inverse(renamed: Mapping[str, str]) -> dict[str, str]:
    return {old: new for new, old in renamed.items()}
