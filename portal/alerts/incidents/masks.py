"""Incidents and rules as a role with masks sees them."""

from portal.alerts.origins import rule_holder
from portal.alerts.specs import RuleSpec
from portal.lineage.access import masks_in
from portal.lineage.columns import ColumnMasks
from portal.lineage.edges import NOWHERE
from portal.lineage.exposure import Exposure


def rule_masks(exposure: Exposure | None, rule_id: int | None) -> ColumnMasks:
    """Where the rule's id is not known, nothing says what it watched."""
    return masks_in(exposure, NOWHERE if rule_id is None else rule_holder(rule_id))


def masked_spec(spec: RuleSpec, masks: ColumnMasks) -> RuleSpec:
    conditions = {"set": masks.condition(spec.set), "clear": masks.condition(spec.clear)}
    return spec.model_copy(update=conditions) if masks else spec
