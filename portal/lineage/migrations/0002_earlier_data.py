from typing import Any

from django.db import migrations
from django.db.models import F

_DOUBT = "it may hold values from before origins were recorded"


def mark_as_unknown(apps: Any, editor: Any) -> None:
    """Nothing says which definitions wrote what is stored, or what was posted."""
    streams = apps.get_model("streams", "Stream").objects.exclude(pk__in=_delta_streams(apps))
    schemas = apps.get_model("metrics", "Schema").objects.filter(built_in="")
    incidents = apps.get_model("alerts", "Incident").objects.filter(rule__isnull=False)
    moved = set(incidents.exclude(source=F("rule__source")).values_list("rule", "rule__name"))
    holders = [
        *((f"stream:{each.pk}", f"{'table' if each.table_name else 'stream'} {each.name}") for each in streams),
        *((f"facts:{each.pk}", f"the facts of {each.name}") for each in schemas),
        *((f"rule:{pk}", f"rule {name}") for pk, name in moved),
        *((f"evidence:{pk}", f"the evidence of {name}") for pk, name in moved),
    ]
    origin = apps.get_model("lineage", "Origin")
    origin.objects.bulk_create(
        origin(digest=key, holder=key, holder_label=label, column="*", form="text", doubt=_DOUBT)
        for key, label in holders
    )


def _delta_streams(apps: Any) -> Any:
    return apps.get_model("streams", "Stream").objects.filter(deltas__isnull=False).values("deltas")


class Migration(migrations.Migration):
    dependencies = [
        ("lineage", "0001_initial"),
        ("streams", "0004_partitions"),
        ("metrics", "0003_partitions"),
        ("alerts", "0001_initial"),
    ]
    operations = [migrations.RunPython(mark_as_unknown, migrations.RunPython.noop)]
