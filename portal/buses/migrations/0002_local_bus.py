from typing import Any

from django.db import migrations


def add_local_bus(apps: Any, schema_editor: Any) -> None:
    apps.get_model("traffic", "Bus").objects.create(name="local", kind="local", subjects=[">"], writable=True)


class Migration(migrations.Migration):
    dependencies = [("traffic", "0001_initial")]
    operations = [migrations.RunPython(add_local_bus)]
