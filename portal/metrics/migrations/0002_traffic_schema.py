from typing import Any

from django.db import migrations


def add_schema(apps: Any, schema_editor: Any) -> None:
    apps.get_model("metrics", "Schema").objects.create(name="BusTraffic", built_in="portal.metrics/traffic.xml")


class Migration(migrations.Migration):
    dependencies = [("metrics", "0001_initial")]
    operations = [migrations.RunPython(add_schema, migrations.RunPython.noop)]
