from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("certified", "0001_certified")]

    operations = [migrations.RenameField("correspondent", "jetstream", "durable_stream")]
