"""What the audit list keeps of a change to the configuration: enough to show it, and to revert it."""

import json
from dataclasses import asdict

from portal.accounts.models import AuditEntry
from portal.configuration.changes import Change
from portal.configuration.differences import Settings, changed_keys
from portal.configuration.plans import Step

RECORD_VERSION = 1
_ACTIONS = {"created": "create", "changed": "change", "deleted": "delete"}


def record(
    change: Change, section: str, step: Step, note: str, before: Settings | None, after: Settings | None
) -> None:
    """Of a changed thing it keeps only the keys that changed, so that a revert leaves later edits of the others."""
    if before is not None and after is not None:
        before = {key: before.get(key) for key in changed_keys(before, after)}
    kept = {"version": RECORD_VERSION, "section": section, "before": before}
    AuditEntry.objects.create(
        actor=change.principal.name[:200],
        action=_ACTIONS[step.result],
        target=step.target[:200],
        detail="; ".join(filter(None, [*map(str, step.differences), note])),
        change=change.id,
        record=json.dumps(kept | {"differences": list(map(asdict, step.differences))}),
    )


def last_saved(target: str) -> str:
    entry = AuditEntry.objects.filter(target=target[:200]).exclude(change="").first()
    return f"has been saved by {f'{entry.actor} at {entry.time:%H:%M:%S} UTC' if entry else 'someone else'}"
