from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate, post_save, pre_delete

from portal.runtime.notices import announce_changes_of


def _on_rule_saved(instance: Any, **signal: Any) -> None:
    from portal.alerts.incidents import close
    from portal.alerts.models import Incident

    if instance.enabled:
        close(
            instance,
            Incident.objects.exclude(source=instance.source),
            "",
            "The rule now watches something else.",
        )
    else:
        close(instance, Incident.objects.all(), "", "The rule was disabled.")


def _on_rule_deleted(instance: Any, **signal: Any) -> None:
    from portal.alerts.incidents import close
    from portal.alerts.models import Incident

    instance.settings = instance.settings | {
        "actions": [each for each in instance.settings.get("actions", ()) if "#" not in each["destination"]]
    }
    vars(instance).pop("draft", None)
    close(instance, Incident.objects.all(), "", "The rule was deleted.")


def _record_origins(instance: Any, **signal: Any) -> None:
    """Rules and destinations are also saved without `settle`."""
    from portal.alerts.origins import rule_edges
    from portal.lineage.services import record

    record(rule_edges(getattr(instance, "rule_id", instance.pk)))


class AlertsConfig(AppConfig):
    name = "portal.alerts"
    verbose_name = "Alerts"

    def ready(self) -> None:
        from portal.alerts.built_in import add_built_ins
        from portal.alerts.cube_rules import CUBE_RULES
        from portal.alerts.origins import evidence_holder_of, rule_edges
        from portal.alerts.sources import rule_problems, stream_readers
        from portal.lineage.services import DEFINITIONS
        from portal.metrics.store import OBSERVER_KINDS
        from portal.recordings.access import ROW_HOLDERS
        from portal.streams.dataflow import OTHER_CHECKS
        from portal.streams.plumbing import OTHER_READERS

        DEFINITIONS.append(rule_edges)
        ROW_HOLDERS.append(evidence_holder_of)
        OTHER_CHECKS.append(rule_problems)
        OTHER_READERS.append(stream_readers)
        OBSERVER_KINDS.append(CUBE_RULES)
        for model in map(self.get_model, ("Rule", "Schedule")):
            announce_changes_of(model)
        post_save.connect(_on_rule_saved, self.get_model("Rule"))
        for model in map(self.get_model, ("Rule", "Destination")):
            post_save.connect(_record_origins, model)
        pre_delete.connect(_on_rule_deleted, self.get_model("Rule"))
        post_migrate.connect(add_built_ins, self)
