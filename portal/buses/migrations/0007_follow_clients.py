from typing import Any

from django.db import migrations, models


def follow_instead_of_everything(apps: Any, schema_editor: Any) -> None:
    """`>` was the default, and it takes jobs from work queues."""
    for bus in apps.get_model("traffic", "Bus").objects.filter(kind="nats"):
        if bus.subjects == [">"]:
            bus.subjects, bus.follow_clients = [], True
            bus.save()


class Migration(migrations.Migration):
    dependencies = [("traffic", "0006_partitions")]

    operations = [
        migrations.AddField("bus", "follow_clients", models.BooleanField(default=False)),
        migrations.RunPython(follow_instead_of_everything, migrations.RunPython.noop),
    ]
