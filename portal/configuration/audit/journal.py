"""What the audit list keeps of a change to the configuration: enough to show it, and to revert it."""

from typing import Any

from pydantic import BaseModel

from portal.accounts.models import AuditEntry
from portal.configuration.changes import Change
from portal.configuration.differences import Settings, changed_keys
from portal.configuration.plans import Difference, Step

_ACTIONS = {"created": "create", "changed": "change", "deleted": "delete"}


class Record(BaseModel):
    version: int = 1
    section: str = ""
    differences: list[Difference] = []
    note: str = ""
    # All of a deleted thing's settings. Of a changed one only those that changed, so that a revert leaves later edits
    # of the others; None stands for a key's default.
    before: dict[str, Any] | None = None

    @property
    def is_revertible(self) -> bool:
        return bool(self.section) and self.before != {}


def record_of(entry: AuditEntry) -> Record:
    return Record.model_validate_json(entry.record) if entry.record else Record(note=entry.detail)


def record(
    change: Change, section: str, step: Step, note: str, before: Settings | None, after: Settings | None
) -> None:
    if before is not None and after is not None:
        before = {key: before.get(key) for key in changed_keys(before, after)}
    AuditEntry.objects.create(
        actor=change.principal.name[:200],
        action=_ACTIONS[step.result],
        target=step.target[:200],
        detail="; ".join(filter(None, [*map(str, step.differences), note])),
        change=change.id,
        record=Record(
            section=section, differences=step.differences, note=note, before=before
        ).model_dump_json(),
    )
